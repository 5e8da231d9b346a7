"""Round-trips published ONNX models. It downloads them, so it is not among the tests:

pip install huggingface_hub
python checks/published_onnx.py
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

import graphport

SLOWER_AT_MOST = 1.05  # what two runs of one model differ by
TOLERANCE = 1e-3  # of the largest value of an output


def minilm_inputs():
    tokens = np.random.default_rng(0).integers(1000, 30000, (2, 64))
    mask = (np.arange(64) < [[64], [40]]).astype(np.int64)
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}


def piper_inputs():
    """With both noise scales at 0, the random ops run but do not change the result."""
    phonemes = np.random.default_rng(0).integers(1, 100, (1, 30))
    return {"input": phonemes, "input_lengths": np.array([30]), "scales": np.array([0, 1, 0], np.float32)}


MODELS = {
    "Xenova/all-MiniLM-L6-v2": ("onnx/model.onnx", minilm_inputs),
    "rhasspy/piper-voices": ("en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", piper_inputs),
}


def open_session(path, optimized):
    """The session, and the ops of the graph that ONNX Runtime really runs."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.optimized_model_filepath = str(optimized)
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return session, Counter((node.domain, node.op_type) for node in onnx.load(optimized).graph.node)


def best_seconds(sessions, inputs, rounds=15):
    """The sessions take turns, so that a busy machine slows them alike."""
    times = np.zeros((rounds, len(sessions)))
    for turn, index in np.ndindex(times.shape):
        start = time.thread_time()
        sessions[index].run(None, inputs)
        times[turn, index] = time.thread_time() - start
    return times.min(0)


def error_of(results, expected):
    if [result.shape for result in results] != [wanted.shape for wanted in expected]:
        return np.inf
    return max(np.abs(got - wanted).max() / np.abs(wanted).max() for got, wanted in zip(results, expected))


def interface(path):
    model = onnx.load(path)
    return [list(part) for part in (model.graph.input, model.graph.output, model.metadata_props)]


def findings(source, inputs, folder):
    """Pairs of whether something holds, and what."""
    target, start = folder / "model.onnx", time.process_time()
    graphport.convert(source, target)
    yield True, f"converted in {time.process_time() - start:.2f} s of processor time"
    onnx.checker.check_model(target)
    yield interface(target) == interface(source), "inputs, outputs and metadata are the same"
    sizes = [Path(path).stat().st_size for path in (source, target)]
    yield sizes[1] <= sizes[0], f"{sizes[1]:,} bytes, from {sizes[0]:,}"

    (before, old_ops), (after, new_ops) = (open_session(path, folder / "optimized.onnx") for path in (source, target))
    expected = before.run(None, inputs)
    error = error_of(after.run(None, inputs), expected)
    yield error <= TOLERANCE, f"the result in ONNX Runtime differs by {error:.1e}"
    for engine in ("numpy", "onnxruntime"):
        error = error_of(list(graphport.load(source).run(inputs, engine=engine).values()), expected)
        yield error <= TOLERANCE, f"the {engine} engine differs by {error:.1e}"
    is_fusion = lambda domain, op: op == "LayerNormalization" or (domain and not op.startswith("Reorder"))  # noqa: E731
    lost = {op: count for (domain, op), count in (old_ops - new_ops).items() if is_fusion(domain, op)}
    yield not lost, f"ONNX Runtime runs {new_ops.total()} nodes, from {old_ops.total()}; fusions lost: {lost or 'none'}"
    old, new = best_seconds([before, after], inputs)
    yield new <= old * SLOWER_AT_MOST, f"a run takes {new * 1000:.1f} ms, from {old * 1000:.1f} ms"


def main():
    failures = 0
    for repository, (file, make_inputs) in MODELS.items():
        print(repository)
        with tempfile.TemporaryDirectory() as folder:
            for holds, text in findings(hf_hub_download(repository, file), make_inputs(), Path(folder)):
                print(f"  {'ok  ' if holds else 'FAIL'} {text}")
                failures += not holds
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

"""Converts real ONNX models to SavedModels, and compares TensorFlow with ONNX Runtime at two input sizes.

It downloads a model and takes minutes, so it is not among the tests:

pip install huggingface_hub
python benchmarks/models.py FOLDER
python checks/to_tensorflow.py --benchmarks FOLDER [FILE.onnx ...]
"""

import argparse
import os
import re
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import onnxruntime
import tensorflow as tf
from huggingface_hub import hf_hub_download
from published_onnx import SLOWER_AT_MOST, TOLERANCE, error_of, minilm_inputs

import graphport

CNNS = ["ResNet50", "MobileNetV3Large", "EfficientNetB0", "DenseNet121", "ConvNeXtTiny", "InceptionV3", "U-Net"]
CNNS += ["Xception", "TCN"]
OTHERS = ["BiGRU", "BiLSTM-masked", "ConvLSTM-speech"]
OPEN_SIZES = [(1, 64), (2, 96)]  # for an open first axis, and for any other open axis


def random_inputs(path, batch, size):
    rng, inputs = np.random.default_rng(0), {}
    for name, type in graphport.load(path).inputs.items():
        shape = [n if isinstance(n, int) else size if axis else batch for axis, n in enumerate(type.shape)]
        data = rng.normal(size=shape) if type.dtype.kind == "f" else rng.integers(0, 2, shape)
        inputs[name] = data.astype(type.dtype)
    return inputs


def timed(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def caller(module, inputs):
    return partial(module.signatures["serving_default"], **{name: tf.constant(data) for name, data in inputs.items()})


def onnx_findings(source, all_inputs, folder):
    """Pairs of whether something holds, and what. Returns the loaded SavedModel."""
    seconds = timed(graphport.convert, source, folder / "saved")
    module = tf.saved_model.load(str(folder / "saved"))
    yield True, f"converted in {seconds:.2f} s, with {len(module.trainable_variables)} trainable variables"
    session = onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"])
    for inputs in all_inputs:
        results = caller(module, inputs)()
        error = error_of([results[output.name].numpy() for output in session.get_outputs()], session.run(None, inputs))
        yield error <= TOLERANCE, f"at {[list(data.shape) for data in inputs.values()]} it differs by {error:.1e}"
    with tf.GradientTape() as tape:
        results = caller(module, all_inputs[0])()
    gradients = tape.gradient([y for y in results.values() if y.dtype.is_floating], list(module.trainable_variables))
    is_usable = all(g is not None and np.isfinite(tf.convert_to_tensor(g)).all() for g in gradients)
    yield is_usable, "each trainable variable has a finite gradient"
    return module


def benchmark_findings(model, folder):
    source, recorded = folder / "model.onnx", np.load(model / "io.npz")
    yield True, f"converted to ONNX in {timed(graphport.convert, model / 'frozen.pb', source):.2f} s"
    module = yield from onnx_findings(source, [{"x:0": recorded[key]} for key in ("x1", "x3")], folder)
    if model.name in CNNS:
        count = sum(op.type == "Transpose" for op in module.signatures["serving_default"].graph.get_operations())
        yield count == 0, f"{count} transposes are left"
    original = tf.saved_model.load(str(model / "saved_model"))
    runs = [caller(original, {"x": recorded["x1"]}), caller(module, {"x:0": recorded["x1"]})]
    old, new = np.min([[timed(run) for run in runs] for _ in range(12)], 0)  # in turns, as the machine may be busy
    is_fast = new <= old * SLOWER_AT_MOST or model.name not in CNNS
    yield is_fast, f"a run takes {new * 1000:.1f} ms, from {old * 1000:.1f} ms"


def minilm_findings(folder):
    source, inputs = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), minilm_inputs()
    yield from onnx_findings(source, [inputs, {name: data[:1, :9] for name, data in inputs.items()}], folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, help="further ONNX files, which get random inputs")
    parser.add_argument("--benchmarks", type=Path, help="a folder made by benchmarks/models.py")
    parser.add_argument("-k", default="", help="only the models whose name matches this regular expression")
    arguments = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    checks = {"MiniLM": minilm_findings}
    if arguments.benchmarks:
        checks |= {name: partial(benchmark_findings, arguments.benchmarks / name) for name in CNNS + OTHERS}
    for file in arguments.files:
        checks[str(file)] = partial(onnx_findings, file, [random_inputs(file, *sizes) for sizes in OPEN_SIZES])
    failures = 0
    for name in [name for name in checks if re.search(arguments.k, name)]:
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            try:
                findings = list(checks[name](Path(folder)))
            except graphport.GraphportError as error:
                findings = [(False, str(error))]
        for holds, text in findings:
            print(f"  {'ok  ' if holds else 'FAIL'} {text}", flush=True)
            failures += not holds
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

"""How far any converter could get that leaves the same products to ONNX Runtime's kernels."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnxruntime
from measure import geometric_mean, table
from models import HELD_OUT

PRODUCTS = ("Conv", "Gemm", "MatMul", "LSTM", "GRU")  # and their fused and transposed forms


def limit(bench):
    """Needs the ratios from the inference section."""
    measured, rows = json.loads(bench.out("inference.json").read_text()), []
    for name in (name for name in measured if name not in HELD_OUT):
        share = _share_of_products(bench, name)
        rows.append([name, share, measured[name], measured[name] / share])
    rows.append(["Geometric mean", *map(geometric_mean, list(zip(*rows))[1:])])
    lines = [[name, f"{share:.0%}", f"{now:.2f}x", f"{most:.2f}x"] for name, share, now, most in rows]
    return table(["Model", "Time in products", "Against tf2onnx", "If all else were free"], lines)


def _share_of_products(bench, name):
    """By the profiler. Each node is charged its best time less that of the cheapest, which is the profiler's own."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(bench.out("profile"))
    session = onnxruntime.InferenceSession(bench.onnx(name), options)
    feeds = {"x:0": np.load(bench.model(name, "io.npz"))["x1"]}
    for _ in range(60):
        session.run(None, feeds)
    profile, durations = Path(session.end_profiling()), defaultdict(list)
    for event in json.loads(profile.read_text()):
        if event["name"].endswith("_kernel_time"):
            durations[event["name"], event["args"]["op_name"]].append(event["dur"])
    profile.unlink()
    times = {node: min(found) for node, found in durations.items()}
    overhead = min(times.values())
    products = [time for (_, kind), time in times.items() if any(word in kind for word in PRODUCTS)]
    return sum(time - overhead for time in products) / sum(time - overhead for time in times.values())

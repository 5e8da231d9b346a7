"""The sections that time calls in this process, and check their results against TensorFlow's."""

import time
from contextlib import suppress
from functools import partial
from statistics import median

import numpy as np
import onnxruntime
import tensorflow as tf
from measure import calls, geometric_mean, table
from models import BATCH_SIZES, HELD_OUT
from onnx.reference import ReferenceEvaluator

import graphport

TOLERANCE = 1e-3  # of the largest value


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options)


def function_of(path, fetch=lambda graph: graph.get_tensor_by_name("Identity:0"), feed="x:0"):
    """A frozen graph as a function in TensorFlow."""
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
        return tf.compat.v1.Session().make_callable(fetch(graph), [feed])


def error(got, want):
    found = float(np.abs(got - want).max() / np.abs(want).max())
    assert found < TOLERANCE, found
    return found


def milliseconds(seconds):
    return f"{seconds * 1000:.3g}" if seconds < 0.1 else f"{seconds * 1000:.0f}"


def raced(paths, x, sessions, **others):
    """The time of "ours", and how many times longer each takes.

    Two sessions of one file can differ by several percent for as long as they live, so each gets several.
    """
    found = []
    for _ in range(sessions):
        runs = {key: partial(session_of(path).run, None, {"x:0": x}) for key, path in paths.items()}
        found.append(calls(runs | others, 0.3, rounds=4))
    ratios = {key: median(times[key] / times["ours"] for times in found) for key in found[0]}
    return median(times["ours"] for times in found), ratios


def inference(bench):
    """Needs the peer's files from the conversion section."""
    rows, ratios = [], {}
    for name in bench.names:
        data, paths = np.load(bench.model(name, "io.npz")), {"ours": bench.onnx(name)}
        with suppress(Exception):  # it may have written no file, or one that does not load
            session_of(peer := bench.out(f"{name}.peer.onnx"))
            paths["peer"] = peer
        session, model = session_of(paths["ours"]), graphport.load(bench.model(name))
        worst = 0.0
        for size in BATCH_SIZES:
            feeds = {"x:0": data[f"x{size}"]}
            results = (*session.run(None, feeds), *model.run(feeds, engine="numpy").values())
            worst = max(worst, *[error(got, data[f"y{size}"]) for got in results])
        seconds, single = raced(paths, data["x1"], 7, tf=partial(function_of(bench.model(name)), data["x1"]))
        row = [name, f"{worst:.0e}", milliseconds(seconds), f"{single['tf']:.2f}x"]
        if "peer" in paths:
            ratios[name] = [single["peer"], raced(paths, np.concatenate([data["x1"]] * 16), 1)[1]["peer"]]
        rows.append(
            [*row, *[f"{ratio:.2f}x" for ratio in ratios[name]]] if name in ratios else [*row, "does not load", ""]
        )
    bench.record("inference", {name: pair[0] for name, pair in ratios.items()})
    tuned = [pair for name, pair in ratios.items() if name not in HELD_OUT] or list(ratios.values())
    rows.append(["Geometric mean", "", "", "", *[f"{geometric_mean(column):.2f}x" for column in zip(*tuned)]])
    return table(["Model", "Error", "ms", "Against TensorFlow", "Against tf2onnx", "At batch 16"], rows)


def attention(bench):
    """What the fused ops of opset 23 gain."""
    rows = []
    for name in ("BERT-base", "ViT-tiny"):
        data = np.load(bench.model(name, "io.npz"))
        fused = graphport.convert(bench.model(name), bench.out("23.onnx"), opset=23).path
        gap = error(session_of(fused).run(None, {"x:0": data["x1"]})[0], data["y1"])
        seconds, ratios = raced({"ours": fused, "default": bench.onnx(name)}, data["x1"], 7)
        rows.append([name, f"{gap:.0e}", milliseconds(seconds), f"{ratios['default']:.2f}x"])
    return table(["Model", "Error", "ms at opset 23", "Against opset 18"], rows)


def api(bench):
    rows = []
    for name in ("MLP", "MobileNetV3Large", "ViT-tiny", "ResNet50"):
        feeds, path = {"x:0": np.load(bench.model(name, "io.npz"))["x1"]}, bench.onnx(name)
        model = graphport.load(bench.model(name))
        start = time.perf_counter()
        model.run(feeds)
        first = time.perf_counter() - start
        times = calls(
            {
                "load": partial(graphport.load, bench.model(name)),
                "save": partial(model.save, bench.out("api.onnx")),
                "gradients": partial(model.gradients, "Identity", "x"),
                "auto": partial(model.run, feeds),
                "bare": partial(session_of(path).run, None, feeds),
                "numpy": partial(model.run, feeds, engine="numpy"),
                "reference": partial(ReferenceEvaluator(str(path)).run, None, feeds),
            }
        )
        costs = map(milliseconds, (times["load"], times["save"], times["gradients"], first, times["auto"]))
        rows.append(
            [
                name,
                *costs,
                f"{times['auto'] / times['bare']:.2f}x",
                milliseconds(times["numpy"]),
                f"{times['reference'] / times['numpy']:.1f}x",
            ]
        )
    headings = [
        "load",
        "save",
        "gradients",
        "first run",
        "later runs",
        "Of a bare session",
        "NumPy engine",
        "Against onnx.reference",
    ]
    return table(["Model (ms)", *headings], rows)


def gradients(bench):
    """Of a randomly weighted sum. Where the input is tokens, with respect to their embeddings."""
    rows = []
    for name in ("ResNet50", "BERT-base", "BiLSTM-masked"):
        model, data = graphport.load(bench.model(name)), np.load(bench.model(name, "io.npz"))
        gathers = [
            node.output.name for node in model.graph.nodes if node.op.name == "gather" and node.output.dtype.kind == "f"
        ]
        wrt = "x:0" if data["x1"].dtype.kind == "f" else gathers[0]
        seed = np.random.default_rng(0).normal(size=data["y1"].shape).astype("float32")

        def gradient(graph, wrt=wrt, seed=seed):
            return tf.convert_to_tensor(tf.gradients(*map(graph.get_tensor_by_name, ("Identity:0", wrt)), [seed])[0])

        path = model.gradients("Identity", wrt, seeded=True).save(bench.out("gradient.onnx")).path
        functions = {
            "forward": partial(session_of(bench.onnx(name)).run, None, {"x:0": data["x1"]}),
            "ours": partial(session_of(path).run, None, {"x:0": data["x1"], "seed/Identity:0": seed}),
            "tf": partial(function_of(bench.model(name), gradient), data["x1"]),
        }
        got, want, times = functions["ours"]()[0], functions["tf"](), calls(functions, 1.0)
        gap = np.linalg.norm(got - want) / np.linalg.norm(want)
        nudged = np.nextafter(data["x1"], np.inf) if wrt == "x:0" else data["x1"]
        noise = np.linalg.norm(functions["tf"].func(nudged) - want) / np.linalg.norm(want)
        rows.append(
            [
                name,
                f"{gap:.0e}",
                f"{noise:.0e}" if wrt == "x:0" else "",
                *[milliseconds(times[key]) for key in functions],
                f"{times['ours'] / times['forward']:.1f}x",
            ]
        )
    return table(
        [
            "Model",
            "Error",
            "TensorFlow's own noise",
            "Forward, ms",
            "Gradient, ms",
            "In TensorFlow, ms",
            "Gradient / forward",
        ],
        rows,
    )


def back_in_tensorflow(bench):
    """TensorFlow to ONNX to TensorFlow, against the SavedModel that Keras wrote."""
    rows = []
    for name in ("ResNet50", "MobileNetV3Large", "EfficientNetB0", "DenseNet121", "InceptionV3"):
        data, path = np.load(bench.model(name, "io.npz")), graphport.convert(bench.onnx(name), bench.out("back")).path
        loaded = {"ours": tf.saved_model.load(path), "original": tf.saved_model.load(bench.model(name, "saved_model"))}
        runs = {
            key: partial(model.signatures["serving_default"], tf.constant(data["x1"])) for key, model in loaded.items()
        }
        gap, times = error(runs["ours"]()["Identity:0"].numpy(), data["y1"]), calls(runs, 0.8)
        transposes = graphport.load(path).graph.provenance.op_counts["Transpose"]
        rows.append(
            [name, f"{gap:.0e}", transposes, milliseconds(times["ours"]), f"{times['original'] / times['ours']:.2f}x"]
        )
    return table(["Model", "Error", "Transposes", "ms", "Against the original"], rows)

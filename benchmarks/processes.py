"""The sections that time whole processes."""

import sys
from pathlib import Path

from measure import geometric_mean, process, table
from models import HELD_OUT
from synthetic import SHAPES

OPENVINO = "import sys, openvino as ov; ov.save_model(ov.Core().read_model(sys.argv[1]), sys.argv[2], False)"
SMALL, LARGE = "MLP", "BERT-base"


def conversion(bench):
    rows, ratios = [], {}
    for name in bench.names:
        frozen, saved = bench.model(name), bench.model(name, "saved_model")
        own, peer, other, weights = map(bench.out, (f"{name}.onnx", f"{name}.peer.onnx", "other.onnx", "openvino.bin"))
        ours = [process(bench.graphport, "convert", path, own, budget=2, writes=own) for path in (frozen, saved)]
        assert all(cost.succeeded for cost in ours), name
        tf2onnx = [bench.peers / "python", "-m", "tf2onnx.convert", "--opset", 18, "--output"]
        ends = ["--inputs", "x:0", "--outputs", "Identity:0"]
        theirs = [
            process(*tf2onnx, peer, "--graphdef", frozen, *ends, budget=1, writes=peer),
            process(*tf2onnx, other, "--saved-model", saved, budget=1, writes=other),
        ]
        script = [bench.peers / "python", "-c", OPENVINO]
        openvino = process(*script, frozen, weights.with_suffix(".xml"), budget=1, writes=weights)
        ratios[name] = [slow.seconds / fast.seconds for fast, slow in zip(ours, theirs)]
        sides = [[_cost(fast), _cost(slow), f"{ratio:.0f}x"] for fast, slow, ratio in zip(ours, theirs, ratios[name])]
        rows.append([name, f"{frozen.stat().st_size / 1e6:.0f}", *sides[0], _cost(openvino), *sides[1]])
    bench.record("conversion", {name: frozen for name, (frozen, _) in ratios.items()})
    tuned = [pair for name, pair in ratios.items() if name not in HELD_OUT] or list(ratios.values())
    means = [f"{geometric_mean(column):.1f}x" for column in zip(*tuned)]
    headings = ["Model", "MB", "Frozen", "tf2onnx", "Ratio", "OpenVINO", "SavedModel", "tf2onnx", "Ratio"]
    return table(headings, [*rows, ["Geometric mean", "", "", "", means[0], "", "", "", means[1]]])


def _cost(cost):
    return f"{cost.seconds:.{2 if cost.seconds < 10 else 0}f} s, {cost.megabytes:.0f} MB" + " (failed)" * (
        not cost.succeeded
    )


def scaling(bench):
    rows = []
    for name, make in SHAPES.items():
        costs = []
        for count in (20_000, 200_000):
            bench.out("synthetic.pb").write_bytes(make(count).SerializeToString())
            costs.append(process(bench.graphport, "convert", bench.out("synthetic.pb"), bench.out("synthetic.onnx")))
        rows.append([name, *map(_cost, costs), f"{costs[1].seconds / costs[0].seconds:.1f}x"])
    return table(["Graph", "20,000 nodes", "200,000 nodes", "Ratio"], rows)


def commands(bench):
    def lines(name):
        frozen, onnx, out = bench.model(name), bench.onnx(name), bench.out
        wrt = "x:0" if name == SMALL else "*dense*"
        ours = {
            "--help": [],
            "ops": [],
            "inspect": [frozen],
            "run": [frozen],
            "run --engine numpy": [frozen],
            "convert (ONNX to ONNX)": [onnx, out("again.onnx")],
            "convert (ONNX to SavedModel)": [onnx, out("saved_model")],
            "grad": [frozen, out("grad.onnx"), "--of", "Identity", "--wrt", wrt],
            "verify (TensorFlow not installed)": [frozen, onnx],
            "roundtrip": [onnx],
        }
        found = {
            f"graphport {key}": [bench.graphport, *key.split(" (")[0].split(), *rest] for key, rest in ours.items()
        }
        return found | {
            "graphport verify (judged by TensorFlow)": [
                Path(sys.executable).with_name("graphport"),
                "verify",
                frozen,
                onnx,
            ],
            "onnxslim (ONNX to ONNX)": [bench.peers / "onnxslim", onnx, out("slim.onnx")],
        }

    costs = [{key: _cost(process(*line, budget=1)) for key, line in lines(name).items()} for name in (SMALL, LARGE)]
    there, back = (
        process(bench.graphport, "convert", *paths).seconds
        for paths in (
            (bench.model("ResNet50", "saved_model"), bench.out("again.onnx")),
            (bench.onnx("ResNet50"), bench.out("saved_model")),
        )
    )
    rows = [[key, *[column[key] for column in costs]] for key in costs[0]]
    remark = f"ResNet50 takes {back:.2f} s from ONNX to a SavedModel, {back / there:.2f}x the way there."
    return f"{table(['Command', SMALL, LARGE], rows)}\n\n{remark}"

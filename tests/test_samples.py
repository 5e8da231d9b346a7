"""Every op sample on every route. Pick some with, say, `-k "reduce. and onnx"`."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
import pytest

import graphport
from graphport import UnsupportedError
from graphport.ir import Graph, as_list, inline
from tests import gradient_checks, judges
from tests.samples import all_samples

SAMPLES = all_samples()


def on_numpy(model, sample, folder):
    results = model.run(sample.feeds(), engine="numpy")
    judges.assert_types_hold(model.graph, results)
    return results


def by_expansion(model, sample, folder):
    """An op that has both `compute` and an expansion must give the same through either."""
    both = {node for node in model.graph.nodes if node.op.defines("compute") and node.op.defines("expand")}
    with Graph() as graph:
        values = graph.adopt_interface(model.graph)
        for node in model.graph.nodes:
            inputs = [values.get(value, value) for value in node.inputs]
            values.update(zip(node.outputs, node.op.rebuild(inline, *inputs)))
            with suppress(UnsupportedError):  # some expansions need sizes that are open here
                values.update(zip(node.outputs, as_list(node.op.expand(*inputs))) if node in both else ())
        graph.outputs = [values.get(value, value) for value in model.graph.outputs]
    graph.prune()
    return graphport.Model(graph).run(sample.feeds(), engine="numpy")


def through_onnx(model, sample, folder):
    model.save(folder / "model.onnx")
    return judges.in_onnxruntime(folder / "model.onnx", sample.feeds())


def through_tensorflow(model, sample, folder):
    model.save(folder / "model.pb")
    return judges.in_frozen_graph(folder / "model.pb", sample.feeds(), list(model.outputs))


def reimported(model, sample, folder):
    model.save(folder / "model.onnx")
    return on_numpy(graphport.load(folder / "model.onnx"), sample, folder)


ROUTES = {
    "numpy": on_numpy,
    "expansion": by_expansion,
    "onnx": through_onnx,
    "tf": through_tensorflow,
    "reimport": reimported,
}


@lru_cache(maxsize=4)
def prepared(sample):
    """The judge's results, and the model with static and with open shapes."""
    sources = [sample.source(is_open) for is_open in (False, True)]
    expected = sample.judge(sources[0][0])
    models = [graphport.load(source, **options) for source, options in sources[: 1 if "open" in sample.refuses else 2]]
    for model in models:
        judges.assert_well_formed(model.graph)
    return expected, models


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("samples")


@pytest.mark.parametrize("route", [*ROUTES, "gradient"])
@pytest.mark.parametrize("name", SAMPLES)
def test_sample(name, route, folder):
    sample = SAMPLES[name]
    expected, models = prepared(sample)
    if route == "gradient":
        gradient_checks.check(sample, models, expected, folder)
    elif route in sample.refuses or (route == "reimport" and {"numpy", "onnx"} & set(sample.refuses)):
        with pytest.raises(UnsupportedError):
            ROUTES[route](models[0], sample, folder)
    else:
        for model in models:
            results = ROUTES[route](model, sample, folder)
            if sample.random:
                results, expected = ({key: np.zeros_like(a) for key, a in r.items()} for r in (results, expected))
            judges.assert_close(results, expected, sample.tolerance)

"""Checking a sample's gradients: against finite differences in float64, or against TensorFlow at kinks."""

import numpy as np
import pytest
import tensorflow as tf

from graphport import Model, UnsupportedError, ops
from graphport.ir import FLOAT32, FLOAT64, Graph, TensorType
from tests import judges

STEP = 1e-6


def _replay(graph, inputs, dtype):
    """`graphport.ir.inline`, with float32 turned into `dtype`, and complex64 into its complex twin."""
    wider = {"float32": dtype, "complex64": np.promote_types(dtype, np.complex64)}
    values = dict(zip(graph.inputs, inputs))

    def read(value):
        return values[value] if value in values else ops.cast(value, wider.get(value.dtype.name, value.dtype))

    for node in graph.nodes:
        name = str(node.op.settings.get("dtype"))
        op = node.op.replace(dtype=wider[name]) if name in wider else node.op
        values.update(zip(node.outputs, op.rebuild(lambda *call: _replay(*call, dtype), *map(read, node.inputs))))
    return [read(value) for value in graph.outputs]


def _weighted_sum(model, weights, dtype):
    """A model whose one output, "loss", is a weighted sum of the model's outputs."""
    with Graph() as graph:
        for value in model.graph.inputs:
            is_widened = isinstance(value.type, TensorType) and value.dtype == FLOAT32
            graph.add_input(value.type._replace(dtype=dtype) if is_widened else value.type, value.name)
        outputs = dict(zip(model.outputs, _replay(model.graph, graph.inputs, dtype)))
        terms = [ops.Sum()(ops.cast(outputs[name], dtype) * weight) for name, weight in weights.items()]
        graph.outputs, graph.output_names = [ops.add_all(*terms)], ["loss"]
    graph.provenance = model.graph.provenance
    graph.prune()
    return Model(graph)


def _random_like(arrays, seed):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=array.shape) for name, array in arrays.items()}


def _real_floats(arrays):
    return {name: a for name, a in arrays.items() if getattr(a, "dtype", "") in ("float32", "float64") and a.size}


def _against_differences(model, weights, feeds, wrt, order):
    loss = _weighted_sum(model, weights, FLOAT64)
    gradients = loss.gradients("loss", wrt)
    found = gradients.run(feeds, engine="numpy")
    for name, direction in _random_like({name: feeds[name] for name in wrt}, order).items():
        ends = [
            loss.run(feeds | {name: feeds[name] + step * direction}, engine="numpy")["loss"] for step in (STEP, -STEP)
        ]
        slope = (found[f"grad/{name}"] * direction).sum()
        np.testing.assert_allclose(slope, (ends[0] - ends[1]) / (2 * STEP), rtol=1e-4, atol=1e-6, err_msg=name)
    if order > 1 and (wrt := _reaching(second := _weighted_sum(gradients, _random_like(found, 0), FLOAT64), wrt)):
        _against_differences(second, {"loss": 1.0}, feeds, wrt, order - 1)


def _reaching(loss, names):
    return [value.name for value in loss.graph.inputs if value.name in names and value.uses]


def _in_tensorflow(sample, weights, wrt):
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        tf.import_graph_def(sample.source(False)[0], name="")
        outputs, inputs = ([graph.get_tensor_by_name(name) for name in names] for names in (weights, wrt))
        seeds = [tf.constant(weight, output.dtype) for weight, output in zip(weights.values(), outputs)]
        grads = tf.gradients(outputs, inputs, seeds, unconnected_gradients="zero")
        results = session.run([tf.convert_to_tensor(grad) for grad in grads], sample.feeds())
    return {f"grad/{name}": np.asarray(result) for name, result in zip(wrt, results)}


def check(sample, models, expected, folder):
    feeds, outputs = sample.feeds(), _real_floats(expected)
    is_finite = all(np.isfinite(a).all() for a in (*outputs.values(), *_real_floats(feeds).values()))
    if sample.random or not sample.gradient or not outputs or not is_finite:
        return
    weights, reference = _random_like(outputs, 0), None
    for model in models:
        loss = _weighted_sum(model, weights, FLOAT32)
        if not (wrt := _reaching(_weighted_sum(models[0], weights, FLOAT32), _real_floats(feeds))):
            return
        if "gradient" in sample.refuses:
            with pytest.raises(UnsupportedError):
                loss.gradients("loss", wrt)
            return
        gradients = loss.gradients("loss", wrt)
        judges.assert_well_formed(gradients.graph)
        found = gradients.run(feeds, engine="numpy")
        if reference is None and sample.kinks:
            reference = _in_tensorflow(sample, weights, wrt)
        elif reference is None:
            wide = {name: a.astype(FLOAT64) if a.dtype == FLOAT32 else a for name, a in feeds.items()}
            _against_differences(model, weights, wide, wrt, sample.gradient)
            reference = found
        judges.assert_close(found, reference, sample.tolerance or 1e-3)
        if "onnx" not in sample.refuses and "gradient-onnx" not in sample.refuses:
            gradients.save(folder / "gradient.onnx")
            judges.assert_close(judges.in_onnxruntime(folder / "gradient.onnx", feeds), found, sample.tolerance or 1e-3)

"""The table of op samples: one module per family, each with a list named SAMPLES.

`tests/test_samples.py` takes every sample along every route, with static and with open shapes. An array among a
sample's inputs is fed at run time; a Python value, or `const(array)`, is a constant in the graph.
"""

import inspect
import pkgutil
import zlib
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
import onnx
import tensorflow as tf

from tests import judges

NAN, INF = np.nan, np.inf


def _generator(*key):
    """Seeded by the arguments, so that a sample does not change when others are added."""
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def floats(*shape, low=-2.0, high=2.0, dtype=np.float32, seed=0):
    return np.asarray(_generator(shape, low, high, seed).uniform(low, high, shape)).astype(dtype)


def ints(*shape, low=-9, high=9, dtype=np.int32, seed=0):
    """From `low` up to, but without, `high`."""
    return np.asarray(_generator(shape, low, high, seed).integers(low, high, shape)).astype(dtype)


def bools(*shape, seed=0):
    return np.asarray(ints(*shape, low=0, high=2, seed=seed) > 0)


def f32(data):
    return np.array(data, np.float32)


def i32(data):
    return np.array(data, np.int32)


def i64(data):
    return np.array(data, np.int64)


def strings(data):
    return np.array(np.char.encode(np.array(data, str)), object)


@dataclass
class const:
    data: Any


@dataclass(eq=False)
class Sample:
    name: str
    inputs: tuple
    refuses: tuple = ()  # the routes that must raise UnsupportedError; "open" for: once the shapes are open
    random: bool = False  # only shapes and dtypes are compared
    kinks: bool = False  # the gradient is judged by TensorFlow, not by finite differences
    gradient: int = 1  # up to which order derivatives are checked
    tolerance: float | None = None  # for an op whose judge is itself less exact than its dtype
    fed: list = field(init=False)

    def __post_init__(self):
        self.fed = [item for item in tf.nest.flatten(self.inputs) if isinstance(item, np.ndarray)]

    def shapes(self, is_open):
        """Small integer vectors keep their length, which is often a rank."""
        keeps = [not is_open or (a.ndim == 1 and a.dtype.kind == "i") for a in self.fed]
        return [list(a.shape) if keep else [None] * a.ndim for a, keep in zip(self.fed, keeps)]


class TensorflowSample(Sample):
    function: Any
    is_raw = False

    def source(self, is_open):
        def build(*placeholders):
            remaining = iter(placeholders)

            def argument(item):
                return (
                    next(remaining) if isinstance(item, np.ndarray) else item.data if isinstance(item, const) else item
                )

            return self.function(*tf.nest.map_structure(argument, self.inputs))

        graph = judges.graph_def(build, *self.fed, shapes=self.shapes(is_open and not self.is_raw))
        for node, shape in zip(graph.node, self.shapes(is_open)):  # TensorFlow cannot build some raw ops on open shapes
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
        return graph, {"inputs": list(self.feeds()), "outputs": judges.outputs_of(graph)}

    def feeds(self):
        return judges.feeds_of(self.fed)

    def judge(self, graph):
        return judges.in_tensorflow(graph, self.feeds())


class OnnxSample(Sample):
    opset: int
    outputs: int
    attributes: dict

    def source(self, is_open):
        names, inputs, weights = [], [], []
        shapes = iter(self.shapes(is_open))
        for index, item in enumerate(self.inputs):
            names.append("" if item is None else f"x{index}")
            if isinstance(item, np.ndarray):
                element = onnx.helper.np_dtype_to_tensor_dtype(item.dtype)
                inputs.append(onnx.helper.make_tensor_value_info(names[-1], element, next(shapes)))
            elif item is not None:
                data = np.asarray(item.data if isinstance(item, const) else item)
                is_python_float = data.dtype == np.float64 and not isinstance(item, const)
                weights.append(onnx.numpy_helper.from_array(f32(data) if is_python_float else data, names[-1]))
        outputs = [onnx.ValueInfoProto(name=f"y{index}") for index in range(self.outputs)]
        node = onnx.helper.make_node(self.name, names, [output.name for output in outputs], **self.attributes)
        graph = onnx.helper.make_graph([node], "sample", inputs, outputs, weights)
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", self.opset)])
        return onnx.shape_inference.infer_shapes(model), {}

    def feeds(self):
        return {f"x{index}": item for index, item in enumerate(self.inputs) if isinstance(item, np.ndarray)}

    def judge(self, model):
        return judges.in_onnxruntime(model, self.feeds())


def _options(arguments):
    options = {key: arguments.pop(key) for key in ("random", "kinks", "gradient", "tolerance") if key in arguments}
    return options | {"refuses": tuple(arguments.pop("refuses", "").split())}


def tf_op(kind, *inputs, **attributes):
    """One raw TensorFlow op. Keywords are its attributes, or the options of `Sample`."""
    sample = TensorflowSample(kind, inputs, **_options(attributes))
    function = getattr(tf.raw_ops, kind)
    names = list(inspect.signature(function).parameters)
    sample.is_raw = True
    sample.function = lambda *values: function(**dict(zip(names, values)), **attributes)
    return sample


def tf_function(name, function, *inputs, **options):
    """Any TensorFlow code."""
    sample = TensorflowSample(name, inputs, **_options(options))
    assert not options
    sample.function = function
    return sample


def onnx_op(kind, *inputs, opset=21, outputs=1, **attributes):
    """One ONNX node, judged by ONNX Runtime. None is an input that is left out."""
    sample = OnnxSample(kind, inputs, **_options(attributes))
    sample.opset, sample.outputs, sample.attributes = opset, outputs, attributes
    return sample


def all_samples():
    """By id: family, name, and a number that tells those of one name apart."""
    found = {}
    for module in pkgutil.iter_modules(__path__):
        counts = {}
        for sample in import_module(f"{__name__}.{module.name}").SAMPLES:
            counts[sample.name] = counts.get(sample.name, 0) + 1
            found[f"{module.name}.{sample.name}.{counts[sample.name]}"] = sample
    return found

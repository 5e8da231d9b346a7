"""A loaded model, and what can be done with it."""

from __future__ import annotations

import gc
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from graphport import engines, passes, progress
from graphport.engines.arrays import as_text, checked_input, map_arrays, owned
from graphport.errors import GraphportError, UnsupportedError
from graphport.exporter import Written, export_graph
from graphport.importer import import_graph
from graphport.importer.request import Request, Sizes
from graphport.ir import STRING, DType, Graph, OptionalType, Symbol, TensorType, Type, dtype_name
from graphport.passes import interface
from graphport.passes.originals import expand_originals
from graphport.passes.traces import recover_traces

logger = logging.getLogger("graphport")
logger.addHandler(logging.NullHandler())
PathLike = str | os.PathLike[str]


class TensorInfo(NamedTuple):
    """An open dimension is its name, or None if it has none. `shape` is None if even the rank is open."""

    dtype: DType
    shape: tuple[int | str | None, ...] | None

    def __str__(self) -> str:
        sizes = ["..."] if self.shape is None else ["?" if size is None else str(size) for size in self.shape]
        return f"{dtype_name(self.dtype)}[{', '.join(sizes)}]"


def describe(type: Type) -> Any:
    """A TensorInfo; for a sequence or an optional, an object that has one as its `element`."""
    if not isinstance(type, TensorType):
        return type._replace(element=describe(type.element))
    shape = None if type.shape is None else tuple(s.label if isinstance(s, Symbol) else s for s in type.shape)
    return TensorInfo(type.dtype, shape)


@contextmanager
def graph_work() -> Iterator[None]:
    """The cycle collector would only rescan the growing graph, again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    except RecursionError as error:
        raise GraphportError("The model's loops, branches or functions are nested too deeply.") from error
    except MemoryError as error:
        raise GraphportError(f"The model needs more memory than there is. {error}") from error
    finally:
        if was_enabled:
            gc.enable()


class Model:
    """A graph of op objects with named inputs and outputs. Make one with `graphport.load`."""

    def __init__(self, graph: Graph, unfused: Callable[[], Graph] | None = None) -> None:
        self.graph = graph
        self._unfused = unfused  # for a gradient model: the same graph with all its names
        self._runners: dict[tuple[str, str], Callable[..., list[Any]]] = {}

    @property
    def inputs(self) -> dict[str, Any]:
        return {str(value.name): describe(value.type) for value in self.graph.inputs}

    @property
    def outputs(self) -> dict[str, Any]:
        return {name: describe(value.type) for name, value in zip(self.graph.output_names, self.graph.outputs)}

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(f"{k}: {v}" for k, v in side.items()) for side in (self.inputs, self.outputs))
        return f"<graphport.Model ({inputs}) -> ({outputs})>"

    def run(
        self, inputs: Mapping[str, Any] | None = None, engine: str = "auto", providers: Sequence[Any] | None = None
    ) -> dict[str, Any]:
        """The outputs by name. `engine` is "auto", "numpy" or "onnxruntime"; `providers` are ONNX Runtime's."""
        arrays = self._arrays(inputs or {})
        key = (engine, repr(providers))
        if key not in self._runners:
            with graph_work():
                graph = self.graph.copy()
                if engine == "numpy":
                    expand_originals(graph)
                _optimize(graph, for_onnx=engine != "numpy")
                self._runners[key] = engines.prepare(graph, engine, providers)
        try:
            results = self._runners[key](*arrays)
        except MemoryError as error:
            raise GraphportError(f"The model needs more memory than there is. {error}") from error
        return {name: map_arrays(self._result, data) for name, data in zip(self.graph.output_names, results)}

    def _arrays(self, inputs: Mapping[str, Any]) -> list[Any]:
        names = interface.input_names(self.graph)
        given = {interface.resolve(name, names, "input"): data for name, data in inputs.items()}
        arrays = []
        for name, value in zip(names, self.graph.inputs):
            if name in given:
                arrays.append(checked_input(name, given[name], value.type))
            elif name in self.graph.defaults:
                arrays.append(self.graph.defaults[name].constant)
            elif isinstance(value.type, OptionalType):
                arrays.append(None)
            else:
                raise GraphportError(f"No value was given for the input {name!r}, which is {describe(value.type)}.")
        return arrays

    def _result(self, array: Any) -> Any:
        """Strings come back as each framework gives them: `str` from ONNX, `bytes` from TensorFlow."""
        return as_text(array) if array.dtype == STRING and self.graph.provenance.framework == "onnx" else owned(array)

    def save(self, target: PathLike, opset: int | None = None, **options: Any) -> Written:
        """Write `.onnx`, a frozen `.pb` or `.pbtxt`, or else a SavedModel folder. See `write` for the options."""
        with graph_work():
            return write(self.graph.copy(), target, opset, **options)

    def gradients(
        self,
        of: str,
        wrt: str | Sequence[str],
        *,
        seeded: bool = False,
        keep_outputs: bool = False,
        feed_weights: bool = False,
    ) -> Model:
        """A model whose outputs, "grad/NAME", are the gradients of the sum of the tensor `of`.

        `wrt` names inputs, inner tensors or weights; a pattern such as "dense/*" selects weights.
        `seeded` adds the input "seed/OF", the incoming gradient, in place of summing. `keep_outputs` puts this
        model's outputs first. `feed_weights` turns the weights in `wrt` into optional inputs, for training.
        """
        from graphport.gradients import gradient_graph

        wrt = [wrt] if isinstance(wrt, str) else list(wrt)
        is_on_interface = {of, f"{of}:0"} & {*self.outputs} and all(
            {name, f"{name}:0"} & {*self.inputs} for name in wrt
        )
        with graph_work():
            build = partial(
                gradient_graph, of=of, wrt=wrt, seeded=seeded, keep_outputs=keep_outputs, feed_weights=feed_weights
            )
            graph = build(self.graph if is_on_interface else self._with_all_names())
        return Model(graph, lambda: build(self._with_all_names(), fused=False))

    def _with_all_names(self) -> Graph:
        return self._unfused() if self._unfused else self.graph


def load(
    source: Any,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    *,
    input_shapes: Mapping[str, Sizes] | None = None,
    freeze: Mapping[str, Any] | None = None,
    signature: str | None = None,
    tags: Sequence[str] | None = None,
    explicit_state: bool = False,
    use_default: Sequence[str] = (),
    ignore_default: Sequence[str] = (),
    channels_first: Sequence[str] = (),
    channels_last: Sequence[str] = (),
    rename_inputs: Sequence[str] | None = None,
    rename_outputs: Sequence[str] | None = None,
) -> Model:
    """Import a model from a path, an in-memory message, a Keras model or a `tf.function`."""
    from graphport.plugins import load_entry_points

    request = Request(
        _names(inputs), _names(outputs), input_shapes or {}, freeze or {}, signature, _names(tags), explicit_state
    )
    progress.report("Reading")
    with graph_work():
        try:
            graph = import_graph(source, request)
        except UnsupportedError:
            if not load_entry_points():  # only now, because looking for them takes a while
                raise
            graph = import_graph(source, request)
        recover_traces(graph)
        if use_default or ignore_default:
            graph = interface.settle_defaults(graph, _names(use_default) or (), _names(ignore_default) or ())
        interface.move_channels(graph, _names(channels_first) or (), -1, 1)
        interface.move_channels(graph, _names(channels_last) or (), 1, -1)
        interface.rename(graph, _names(rename_inputs), _names(rename_outputs))
    for note in graph.provenance.notes:
        logger.warning("%s", note)
    return Model(graph)


def _names(names: str | Sequence[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _optimize(graph: Graph, for_onnx: bool, opset: int | None = None) -> None:
    passes.optimize(graph)
    if for_onnx:
        from graphport.exporter.onnx.tuning import tune

        tune(graph, opset)


def write(
    graph: Graph,
    target: PathLike,
    opset: int | None = None,
    *,
    optimize: bool = True,
    float16: bool = False,
    external_data: bool = False,
) -> Written:
    """Optimize `graph` in place and export it. ONNX weights go to a second file if asked, or above 2 GiB."""
    progress.report("Optimizing")
    is_onnx = Path(target).suffix.lower() == ".onnx"
    if not is_onnx:
        expand_originals(graph)
    if optimize:
        _optimize(graph, is_onnx, opset)
    if float16:
        from graphport.passes.precision import to_float16

        to_float16(graph)
    progress.report("Writing")
    written = export_graph(graph, Path(target), opset, external_data or None)
    for note in written.notes:
        logger.warning("%s", note)
    logger.info("Wrote %s, %d bytes", written.path, written.size)
    return written._replace(notes=[*graph.provenance.notes, *written.notes])


def convert(
    source: Any,
    target: PathLike,
    outputs: Sequence[str] | None = None,
    *,
    opset: int | None = None,
    optimize: bool = True,
    float16: bool = False,
    external_data: bool = False,
    **load_options: Any,
) -> Written:
    """`load`, then `Model.save`, with the options of both."""
    with graph_work():
        graph = load(source, outputs=outputs, **load_options).graph
        return write(graph, target, opset, optimize=optimize, float16=float16, external_data=external_data)

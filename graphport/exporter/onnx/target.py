"""Making ONNX nodes that stock ONNX Runtime can run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.onnx_kernels import NEWEST_RUNTIME_OPSET, Binding, signature, spread, workable_dtypes
from graphport.ir import (
    INT64,
    DType,
    Graph,
    OptionalType,
    SequenceType,
    TensorType,
    Type,
    Value,
    current_graph,
    dtype_name,
)
from graphport.mappings.lowering import NeedsOpset, Target
from graphport.mappings.onnx import table
from graphport.ops.opaque import ABSENT, Opaque

OLDEST_OPSET, DEFAULT_OPSET = 13, 18
_FIRST_OPSET_OF_IDENTITY = {SequenceType: 14, OptionalType: 16}


def lower_to_onnx(graph: Graph, opset: int | None) -> tuple[Graph, OnnxTarget]:
    """Without an opset: the default or the source's, raised only if an op needs that."""
    if opset is not None and not OLDEST_OPSET <= opset <= onnx.defs.onnx_opset_version():
        raise GraphportError(f"The opset must be from {OLDEST_OPSET} to {onnx.defs.onnx_opset_version()}, not {opset}.")
    target = OnnxTarget(graph, opset or max(DEFAULT_OPSET, graph.provenance.opset))
    while True:
        try:
            return target.lower(graph), target
        except NeedsOpset as error:
            if opset is not None:
                raise
            target = OnnxTarget(graph, error.opset)


class OnnxTarget(Target):
    def __init__(self, graph: Graph, opset: int) -> None:
        super().__init__(table, "ONNX", opset, graph.provenance.framework)
        self._widenings: dict[Any, list[DType | None] | None] = {}
        self._source_opset = graph.provenance.opset
        # The (op, dtype) pairs that the source itself held.
        self._inherited: set[tuple[str, DType]] = graph.provenance.extras.get("onnx_dtypes", set())

    def lower(self, graph: Graph) -> Graph:
        lowered = super().lower(graph)
        for value in lowered.outputs:
            if value.node is None and not isinstance(value.type, TensorType):  # an Identity will hand it on
                needed = _FIRST_OPSET_OF_IDENTITY[type(value.type)]
                if self.opset < needed:
                    raise NeedsOpset(needed, f"An Identity of a {value.type} needs opset {needed} or later.")
        return lowered

    def emit(self, kind: str, inputs: Sequence[Value], attributes: dict[str, Any], types: Sequence[Any]) -> list[Value]:
        """Inputs are widened, and outputs narrowed again, where the op lacks their dtype.

        Three attributes are not ONNX's but Opaque's: `domain`, `captures` and `gaps`.
        """
        domain, captures = attributes.pop("domain", ""), attributes.pop("captures", 0)
        gaps, inputs = tuple(attributes.pop("gaps", ())), list(inputs)
        while inputs and inputs[-1] is ABSENT:
            inputs.pop()
        wide_types = types
        if not domain:
            inputs, wide_types = self._widen(kind, inputs, types, len(inputs) - captures, gaps)
        op = Opaque(
            kind=kind,
            domain=domain,
            attributes=tuple(attributes.items()),
            types=tuple(wide_types),
            captures=captures,
            gaps=gaps,
        )
        outputs = current_graph().add(op, inputs)
        return outputs if wide_types is types else [_cast(value, _dtype(type)) for value, type in zip(outputs, types)]

    def _widen(
        self, kind: str, inputs: list[Value], types: Sequence[Type], count: int, gaps: Sequence[int]
    ) -> tuple[list[Value], Sequence[Any]]:
        dtypes = (*[None if v is ABSENT else _dtype(v.type) for v in inputs[:count]], *map(_dtype, types))
        key = (kind, dtypes, count, gaps)
        if key not in self._widenings:
            self._widenings[key] = self._wider_dtypes(*key)
        if (wanted := self._widenings[key]) is None:
            return inputs, types
        wide_types = [
            t if d is None else TensorType(d, getattr(t, "shape", None)) for t, d in zip(types, wanted[count:])
        ]
        return [*map(_cast, inputs[:count], wanted), *inputs[count:]], wide_types

    def _wider_dtypes(
        self, kind: str, dtypes: Sequence[DType | None], count: int, gaps: Sequence[int]
    ) -> list[DType | None] | None:
        """For the `count` inputs and then the outputs; None if they can all stay."""
        known = signature(kind, self.opset)
        if known is None:
            later = range(self.opset, onnx.defs.onnx_opset_version() + 1)
            raise NeedsOpset(next(opset for opset in later if signature(kind, opset)))
        outputs = spread(known.outputs, len(dtypes) - count + len(gaps))
        names = [*spread(known.inputs, count), *[name for index, name in enumerate(outputs) if index not in gaps]]
        bound: dict[str, DType] = {}
        for name, dtype in zip(names, dtypes):
            if name and dtype is not None and bound.setdefault(name, dtype) != dtype:
                assert dtype.kind in "iu", f"{kind} got both {dtype} and {bound[name]} for its type {name}"
                bound[name] = INT64
        binding = tuple(bound.items())
        chosen = workable_dtypes(kind, self.opset, binding, self._needs_kernel(kind, binding))
        if chosen is None:
            raise self._refusal(kind, binding)
        wanted = [chosen[name] if name and dtype is not None else None for name, dtype in zip(names, dtypes)]
        return None if all(new is None or new == old for new, old in zip(wanted, dtypes)) else wanted

    def _needs_kernel(self, kind: str, binding: Binding) -> bool:
        """A node needs none if the source held it too and had no kernel for it either."""
        if not all((kind, dtype) in self._inherited for _, dtype in binding):
            return True
        known = signature(kind, self._source_opset)
        is_comparable = known is not None and all(name in known.allowed for name, _ in binding)
        return is_comparable and workable_dtypes(kind, self._source_opset, binding, True) == dict(binding)

    def _refusal(self, kind: str, binding: Binding) -> UnsupportedError:
        for later in range(self.opset + 1, NEWEST_RUNTIME_OPSET + 1):
            known = signature(kind, later)
            if (
                known
                and all(name in known.allowed for name, _ in binding)
                and workable_dtypes(kind, later, binding, True)
            ):
                return NeedsOpset(later)
        dtypes = " and ".join(sorted({dtype_name(dtype) for _, dtype in binding}))
        return UnsupportedError(f"ONNX Runtime has no {kind} for {dtypes} at opset {self.opset}")


def _dtype(type: Type) -> DType | None:
    return type.dtype if isinstance(type, TensorType) else None


def _cast(value: Value, dtype: DType | None) -> Value:
    return value if dtype is None else ops.cast(value, dtype)

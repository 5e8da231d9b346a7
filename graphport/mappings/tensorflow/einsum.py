"""Einstein summation, and XLA's general product."""

from __future__ import annotations

from collections import defaultdict
from string import ascii_letters

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import Value
from graphport.mappings import Attr, SourceNode
from graphport.mappings.tensorflow import reads, row
from graphport.ops.einsum import Einsum

_LEFT_INNER, _RIGHT_INNER, _LEFT_BATCH, _RIGHT_BATCH = 1, 2, 3, 4  # the fields of DotDimensionNumbers

row("Einsum", "XlaEinsum", op=Einsum, equation=Attr("equation"), export=False)


def axis_lists(message: str) -> dict[int, list[int]]:
    """The fields of a serialized message of axis lists, in which every number takes one byte."""
    fields: dict[int, list[int]] = defaultdict(list)
    data = iter(message.encode(errors="surrogateescape"))
    for key, number in zip(data, data):
        is_packed = key & 7 == 2
        fields[key >> 3] += [axis for _, axis in zip(range(number), data)] if is_packed else [number]
    return fields


@reads("XlaDot", "XlaDotV2", op=Einsum)
def read_xla_dot(node: SourceNode, a: Value, b: Value) -> Value:
    """The result has the batch axes, then the free ones of `a`, then those of `b`."""
    node.ignore("precision_config")
    axes = axis_lists(node["dimension_numbers"])
    paired_left, paired_right = axes[_LEFT_BATCH] + axes[_LEFT_INNER], axes[_RIGHT_BATCH] + axes[_RIGHT_INNER]
    if any(axis >= x.rank for x, paired in ((a, paired_left), (b, paired_right)) for axis in paired):
        raise GraphportError(f"its dimension numbers do not fit {a.type} and {b.type}")
    left, right = ascii_letters[: a.rank], list(ascii_letters[a.rank : a.rank + b.rank])
    for first, second in zip(paired_left, paired_right):
        right[second] = left[first]
    free = [label for label in (*left, *right) if (label in left) != (label in right)]
    output = "".join([left[axis] for axis in axes[_LEFT_BATCH]] + free)
    dtype = node.get("preferred_element_type", a.dtype)
    wide = max(dtype, a.dtype, b.dtype, key=lambda candidate: candidate.itemsize)
    return ops.cast(Einsum(equation=f"{left},{''.join(right)}->{output}")(ops.cast(a, wide), ops.cast(b, wide)), dtype)

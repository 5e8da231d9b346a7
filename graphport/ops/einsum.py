"""Einstein summation, as matrix products with as few transposes as possible."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import reduce
from itertools import combinations, product
from math import prod
from operator import mul
from typing import NamedTuple

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import Op, Value, merge_dims
from graphport.ops.diagonal import MatrixDiagPart

_SUBSCRIPT = re.compile(r"[^.,>-]*(\.\.\.)?[^.,>-]*")
_FIRST_ELLIPSIS_LABEL = 0xE000  # the private use area, which no equation draws from
_TYPICAL_SIZE = 64  # stands for an open dimension when orders of contraction are compared


class Einsum(Op):
    """NumPy's `einsum`. A letter may also repeat in the output, which puts the result on that diagonal."""

    equation: str

    def expand(self, *operands: Value) -> Value:
        ops.common_dtype(*operands)
        terms, output = _parse(self.equation, operands)
        terms = _without_stretched_axes([_on_diagonals(term) for term in terms])
        terms = [_summed(term, _needed(output, terms, term)) for term in terms]
        while len(terms) > 1:
            pair = min(combinations(terms, 2), key=lambda pair: _product_size(pair, _needed(output, terms, *pair)))
            terms = [*_others(terms, *pair), _contract(*pair, _needed(output, terms, *pair))]
        return _inflated(terms[0], output)


class _Term(NamedTuple):
    """A tensor with a one-character label on each axis."""

    value: Value
    labels: str

    def arranged(self, labels: str) -> Value:
        return ops.transpose(self.value, [self.labels.index(label) for label in labels])

    def aligned(self, labels: str) -> Value:
        """With its axes in that order, and axes of size 1 for labels that it lacks."""
        missing = [axis for axis, label in enumerate(labels) if label not in self.labels]
        return ops.expand_dims(self.arranged(_among(labels, self.labels)), *missing)

    def sizes(self, labels: str) -> list[Value]:
        return [ops.dim(self.value, self.labels.index(label)) for label in labels]


def _among(labels: str, wanted: Collection[str]) -> str:
    return "".join(dict.fromkeys(label for label in labels if label in wanted))


def _except(labels: str, unwanted: Collection[str]) -> str:
    return _among(labels, set(labels) - set(unwanted))


def _others(terms: Sequence[_Term], *excluded: _Term) -> list[_Term]:
    return [term for term in terms if all(term is not other for other in excluded)]


def _needed(output: str, terms: Sequence[_Term], *excluded: _Term) -> str:
    """The labels that the output or another term still has, those of the output first."""
    return output + "".join(term.labels for term in _others(terms, *excluded))


def _parse(equation: str, operands: Sequence[Value]) -> tuple[list[_Term], str]:
    """The terms and the output's labels, with every ellipsis spelt out."""
    left, arrow, output = "".join(equation.split()).partition("->")
    subscripts = left.split(",")
    if len(subscripts) != len(operands) or not all(map(_SUBSCRIPT.fullmatch, [*subscripts, output])):
        raise GraphportError(f"{equation!r} is not an equation for {len(operands)} operands")
    if not arrow:
        output = "..." + "".join(sorted(label for label in left if left.count(label) == 1 and label != ","))
    spans = [x.rank - len(subscript) + 3 if "..." in subscript else 0 for x, subscript in zip(operands, subscripts)]
    ellipsis = "".join(chr(_FIRST_ELLIPSIS_LABEL + axis) for axis in range(max(spans)))
    terms = []
    for x, subscript, span in zip(operands, subscripts, spans):
        labels = subscript.replace("...", ellipsis[len(ellipsis) - span :])
        if not x.has_rank:
            x = ops.reshape(x, [ops.dim(x, axis) for axis in range(len(labels))])
        if x.rank != len(labels):
            raise GraphportError(f"the subscript {subscript!r} does not fit {x.type}")
        terms.append(_Term(x, labels))
    if unknown := _except(output, left + "."):
        raise GraphportError(f"the output of {equation!r} has the label {unknown[0]!r}, which no operand has")
    return terms, output.replace("...", ellipsis)


def _on_diagonals(term: _Term) -> _Term:
    for label in term.labels:
        while term.labels.count(label) > 1:
            pair = [term.labels.index(label), term.labels.rindex(label)]
            merge_dims(*[term.value.shape[axis] for axis in pair])
            rest = [axis for axis in range(len(term.labels)) if axis not in pair]
            diagonal = MatrixDiagPart()(ops.transpose(term.value, rest + pair))
            term = _Term(diagonal, "".join(term.labels[axis] for axis in rest) + label)
    return term


def _without_stretched_axes(terms: Sequence[_Term]) -> list[_Term]:
    """An axis of size 1 that is broadcast against a longer one may as well not be there."""
    long = {label for term in terms for label, size in zip(term.labels, term.value.shape) if size != 1}
    result = []
    for x, labels in terms:
        stretched = _among(labels, long & {label for label, size in zip(labels, x.shape) if size == 1})
        result.append(_Term(ops.squeeze(x, *map(labels.index, stretched)), _except(labels, stretched)))
    return result


def _summed(term: _Term, needed: str) -> _Term:
    axes = tuple(axis for axis, label in enumerate(term.labels) if label not in needed)
    return _Term(ops.Sum(axes=axes)(term.value), _among(term.labels, needed)) if axes else term


def _product_size(pair: Sequence[_Term], needed: str) -> int:
    sizes = {label: size for term in pair for label, size in zip(term.labels, term.value.shape) if label in needed}
    return prod(size if isinstance(size, int) else _TYPICAL_SIZE for size in sizes.values())


class _Plan(NamedTuple):
    """The product of `left` as [batch, rows, inner] and `right` as [batch, inner, columns]."""

    left: _Term
    right: _Term
    batch: str
    rows: str
    inner: str
    columns: str

    @property
    def labels(self) -> str:
        return self.batch + self.rows + self.columns

    def cost(self, needed: str) -> tuple[int, bool]:
        """The transposes left for run time; then, runtimes prepare a constant only if it is on the right."""
        moves_left = self.left.labels != self.batch + self.rows + self.inner and not self.left.value.is_constant
        moves_right = self.right.labels != self.batch + self.inner + self.columns and not self.right.value.is_constant
        return moves_left + moves_right + (self.labels != _among(needed, self.labels)), self.left.value.is_constant

    def build(self) -> Value:
        start = len(self.batch)
        left = self.left.arranged(self.batch + self.rows + self.inner)
        right = self.right.arranged(self.batch + self.inner + self.columns)
        # Against a single matrix, the rows can keep their own axes.
        merges_rows = len(self.rows) != 1 and bool(self.batch or not self.rows)
        row_groups = [len(self.rows)] if merges_rows else [1] * len(self.rows)
        result = _merged(left, start, [*row_groups, len(self.inner)]) @ _merged(
            right, start, [len(self.inner), len(self.columns)]
        )
        if len(self.columns) > 1 or (merges_rows and self.rows):
            sizes = [*self.left.sizes(self.rows), *self.right.sizes(self.columns)]
            return ops.reshape(result, [*ops.dims(result)[:start], *sizes])
        return ops.squeeze(result, *[axis for axis, group in ((-2, self.rows), (-1, self.columns)) if not group])


def _merged(x: Value, start: int, groups: Sequence[int]) -> Value:
    """From `start` on, each group of that many axes as one axis."""
    if max(groups) <= 1:
        return ops.expand_dims(x, *[axis for axis, count in enumerate(groups, start) if not count])
    sizes = ops.dims(x)
    shape: list[Value | int] = [*sizes[:start]]
    for count in groups:
        shape.append(reduce(mul, sizes[start : start + count]) if count else 1)
        start += count
    return ops.reshape(x, shape)


def _contract(a: _Term, b: _Term, needed: str) -> _Term:
    shared = _among(a.labels, b.labels)
    batch, inner = _among(shared, needed), _except(shared, needed)
    if not inner:
        labels = _among(needed, a.labels + b.labels)
        return _Term(a.aligned(labels) * b.aligned(labels), labels)

    def orders(group: str, *sources: str) -> list[str]:
        return list(dict.fromkeys(_among(source, group) for source in sources))

    plans = [
        _Plan(left, right, *groups)
        for left, right in ((a, b), (b, a))
        for groups in product(
            orders(batch, needed, a.labels, b.labels),
            orders(_except(left.labels, shared), left.labels, needed),
            orders(inner, left.labels, right.labels),
            orders(_except(right.labels, shared), right.labels, needed),
        )
    ]
    best = min(plans, key=lambda plan: plan.cost(needed))
    return _Term(best.build(), best.labels)


def _inflated(term: _Term, output: str) -> Value:
    """The term in the output's order, and on the diagonal of the axes that share a label."""
    repeats = [axis for axis, label in enumerate(output) if output.index(label) != axis]
    result = ops.expand_dims(term.arranged(_among(output, term.labels)), *repeats)
    for axis in repeats:
        position = ops.position_along(result, output.index(output[axis]))
        twin = ops.reshape(position, [ops.dim(position, 0), *[1] * (len(output) - 1 - axis)])
        result = ops.Where()(ops.Equal()(position, twin), result, 0)
    return result

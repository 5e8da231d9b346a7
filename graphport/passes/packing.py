"""Turning a recurrent layer's mask, which may have gaps, into a length for each sequence."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, Value


class Packing:
    """Moves the steps that count to the front of each sequence, and back."""

    def __init__(self, counts: Value) -> None:
        self.steps, self.batch = ops.dims(counts)
        times, self.numbers = ops.expand_dims(ops.arange(self.steps), 1), ops.cast(counts, INT64)
        self.seen, self.lengths = ops.CumSum(axis=0)(self.numbers), ops.Sum(axes=(0,))(self.numbers)
        # A step that does not count goes beyond the length, where the output is zero.
        self.places = ops.Where()(counts, self.seen - 1, self.lengths + times - self.seen)
        everywhere = ops.BroadcastTo()(times, ops.shape_of(counts))
        self.origins = ops.ScatterElements(axis=0)(self.numbers, self.places, everywhere)

    def pack(self, x: Value) -> Value:
        return self._pick(x, self.origins)

    def unpack(self, packed: Value) -> Value:
        return self._pick(packed, self.places)

    def held(self, packed: Value, start: Value | None, is_backward: bool) -> Value:
        """At each step, the output of the latest one that counted, else `start` or zeros."""
        if is_backward:
            latest = self.seen - self.numbers
            has_begun = latest < self.lengths
        else:
            has_begun = self.seen > 0
            latest = ops.Where()(has_begun, self.seen - 1, self.places)
        rows = self._pick(packed, latest)
        return rows if start is None else ops.Where()(ops.expand_dims(has_begun, 2), rows, start)

    def _pick(self, x: Value, times: Value) -> Value:
        rows = ops.reshape(x, [self.steps * self.batch, ops.dim(x, 2)])
        return ops.Gather()(rows, times * self.batch + ops.arange(self.batch))

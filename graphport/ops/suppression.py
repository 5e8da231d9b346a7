"""Non-maximum suppression. A box is two opposite corners: y, x, y, x."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import FLOAT32, INT64, Array, Op, Results, TensorType, Value, constant
from graphport.ops.sorting import argsort


class NonMaxSuppression(Op):
    """Picks boxes from the best score down, per image and class, skipping those that overlap an earlier pick.

    Inputs: boxes [images, n, 4], scores [images, classes, n], and three scalars: the most picks per class, the largest
    overlap (intersection over union) that is allowed, and the score to exceed. Gives rows of image, class and box.
    """

    is_differentiable = False

    def infer(self, boxes: Value, scores: Value, limit: Value, overlap: Value, floor: Value) -> TensorType:
        if boxes.rank != 3 or scores.rank != 3:
            raise GraphportError(f"boxes and scores need three axes each, but are {boxes.type} and {scores.type}")
        return TensorType(INT64, (None, 3))

    def compute(self, boxes: Array, scores: Array, limit: Array, overlap: Array, floor: Array) -> Array:
        if boxes.shape != (len(scores), scores.shape[2], 4):
            raise ValueError(f"boxes of shape {boxes.shape} do not fit scores of shape {scores.shape}")
        lows, highs = np.minimum(boxes[..., :2], boxes[..., 2:]), np.maximum(boxes[..., :2], boxes[..., 2:])
        rows = []
        for image, label in np.ndindex(scores.shape[:2]):
            low, high, score = lows[image], highs[image], scores[image, label]
            waiting = np.flatnonzero(score > floor)
            waiting = waiting[np.argsort(-score[waiting], kind="stable")]
            for _ in range(limit.item()):
                if not waiting.size:
                    break
                rows.append((image, label, waiting[0]))
                starts, ends = low[waiting], high[waiting]
                areas = (ends - starts).prod(1)
                shared = np.maximum(np.minimum(ends, ends[0]) - np.maximum(starts, starts[0]), 0).prod(1)
                waiting = waiting[1:][~(shared / (areas + areas[0] - shared) > overlap)[1:]]
        return np.array(rows, INT64).reshape(-1, 3)


def _pick_greedily(scores: Value, limit: Value, floor: Value, lower: Callable[[Value, Value], Value]) -> list[Value]:
    """The picks and their scores. After each pick, `lower(scores, pick)` gives the new scores."""
    positions = ops.arange(ops.dim(scores, 0))

    def step(_: Value, current: Value, waiting: Value) -> list[Value]:
        # A negative score rises as it fades, which does not move it up in the queue.
        pick = ops.ArgMax()(ops.Where()(waiting, ops.Minimum()(scores, current), -np.inf))
        lowered = lower(current, pick)
        waiting = waiting & ops.NotEqual()(positions, pick) & (lowered > floor)
        return [ops.AnyOf()(waiting), lowered, waiting, pick, ops.Gather()(current, pick)]

    return ops.loop(step, [scores, scores > floor], limit, ops.AnyOf()(scores > floor))[2:]


class SoftNonMaxSuppression(Op):
    """For one image and class. Overlap fades a score by a Gaussian; with a `sigma` of 0, suppression is the plain one.

    Inputs: boxes [n, 4], scores [n], the scalars of NonMaxSuppression, and sigma. Gives the picks and their scores.
    """

    is_differentiable = False

    def expand(self, boxes: Value, scores: Value, limit: Value, overlap: Value, floor: Value, sigma: Value) -> Results:
        def plain() -> list[Value]:
            picks = suppress(boxes, scores, limit, overlap, floor)
            return [picks, ops.Gather()(scores, picks)]

        def soft() -> list[Value]:
            low, high = ops.Minimum()(boxes[:, :2], boxes[:, 2:]), ops.Maximum()(boxes[:, :2], boxes[:, 2:])
            areas = _area(high - low)

            def fade(current: Value, pick: Value) -> Value:
                start, end, area = (ops.Gather()(value, pick) for value in (low, high, areas))
                shared = _area(ops.Maximum()(ops.Minimum()(high, end) - ops.Maximum()(low, start), 0))
                ratio = ops.Where()(shared > 0, shared / (areas + area - shared), 0)
                return current * ops.Exp()(-0.5 / sigma * ratio * ratio)

            return _pick_greedily(scores, limit, floor, fade)

        return ops.cond(sigma > 0, soft, plain)


def _area(sides: Value) -> Value:
    return sides[:, 0] * sides[:, 1]


def suppress(boxes: Value, scores: Value, *scalars: Value) -> Value:
    """NonMaxSuppression for one image and class: the indices of the picks."""
    return NonMaxSuppression()(ops.reshape(boxes, [1, ops.dim(boxes, 0), 4]), scores[None, None], *scalars)[:, 2]


class SuppressByOverlaps(Op):
    """As `suppress`, with a matrix in place of the boxes: how much each row's box overlaps each column's."""

    is_differentiable = False

    def expand(self, overlaps: Value, scores: Value, limit: Value, overlap: Value, floor: Value) -> Value:
        def drop(current: Value, pick: Value) -> Value:
            return ops.Where()(ops.Gather(axis=1)(overlaps, pick) > overlap, -np.inf, current)

        return _pick_greedily(scores, limit, floor, drop)[0]


class CombinedNonMaxSuppression(Op):
    """Suppresses per class, and keeps the best picks of each image.

    Inputs: boxes [images, n, 1 or classes, 4], scores [images, n, classes], the most picks per class and per image,
    the overlap and the score to exceed. Gives boxes, scores and classes, padded with zeros, and each image's count.
    """

    pad_per_class: bool = False  # pad to no more than all classes together can give
    clip_boxes: bool = True  # to [0, 1]
    is_differentiable = False

    def expand(self, boxes: Value, scores: Value, limit: Value, total: Value, overlap: Value, floor: Value) -> Results:
        (images, count, classes), sets = ops.dims(scores), ops.dim(boxes, 2)
        grouped_boxes = ops.reshape(ops.transpose(boxes, (0, 2, 1, 3)), [images * sets, count, 4])
        grouped_scores = ops.reshape(ops.matrix_transpose(scores), [images * sets, classes // sets, count])
        group, member, box = ops.unstack(
            NonMaxSuppression()(grouped_boxes, grouped_scores, limit, overlap, floor), 3, 1
        )
        image, label = group // sets, group % sets + member
        found = [
            ops.GatherNd()(grouped_boxes, ops.stack([group, box], 1)),
            ops.GatherNd()(scores, ops.stack([image, box, label], 1)),
            ops.cast(label, FLOAT32),
        ]
        if self.clip_boxes:
            found[0] = ops.Clip()(found[0], 0, 1)
        order = argsort(found[1], descending=True)
        order = ops.Gather()(order, argsort(ops.Gather()(image, order)))  # `image` ascends, so it is in this order too
        counts = ops.add_at(ops.ones_like(image), image, images, 0)
        place = ops.arange(ops.dim(image, 0)) - ops.Gather()(ops.CumSum(exclusive=True)(counts), image)
        size = ops.Minimum()(total, limit * classes) if self.pad_per_class else total
        slots, order = (ops.compress(value, place < size) for value in (ops.stack([image, place], 1), order))
        padded = [
            ops.ScatterNd()(
                ops.full([images, size, *ops.dims(rows)[1:]], 0, rows.dtype), slots, ops.Gather()(rows, order)
            )
            for rows in found
        ]
        return [*padded, ops.Minimum()(counts, size)]


def no_floor() -> Value:
    return constant(-np.inf, FLOAT32)

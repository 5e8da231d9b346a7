"""Non-maximum suppression."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, INT64, TensorType, Value, constant
from graphport.mappings import SourceNode, emit, emit_all
from graphport.mappings.tensorflow import reads, writes
from graphport.mappings.tensorflow.resize import with_rank
from graphport.ops import suppression
from graphport.ops.suppression import CombinedNonMaxSuppression, NonMaxSuppression, SoftNonMaxSuppression

_PICKS = TensorType(INT64, (None,))


def _scalar(value: Value, dtype: object = FLOAT32) -> Value:
    return ops.reshape(ops.cast(value, dtype), [])


@reads("NonMaxSuppression", *[f"NonMaxSuppressionV{version}" for version in range(2, 6)], op=NonMaxSuppression)
def read_suppression(node: SourceNode, boxes: Value, scores: Value, limit: Value, *thresholds: Value) -> list[Value]:
    overlap, *rest = map(_scalar, thresholds or [constant(node["iou_threshold"])])
    floor, *sigma = rest or [suppression.no_floor()]
    limit = _scalar(limit, INT64)
    inputs = ops.cast(with_rank(boxes, 2), FLOAT32), ops.cast(with_rank(scores, 1), FLOAT32), limit, overlap, floor
    if sigma:
        picks, picked_scores = SoftNonMaxSuppression().apply(*inputs, *sigma)
        results = [picks, ops.cast(picked_scores, scores.dtype)]
    else:
        results = [suppression.suppress(*inputs)]
    if node.output_count == 1:
        return results
    count = ops.dim(results[0], 0)
    if node["pad_to_max_output_size"]:
        results = [ops.reshape(ops.pad(result, [0], [limit - count]), [limit]) for result in results]
    return [*results, count]


@reads("NonMaxSuppressionWithOverlaps", op=suppression.SuppressByOverlaps)
def read_with_overlaps(node: SourceNode, overlaps: Value, scores: Value, limit: Value, *thresholds: Value) -> Value:
    inputs = with_rank(overlaps, 2), with_rank(scores, 1), _scalar(limit, INT64), *map(_scalar, thresholds)
    return suppression.SuppressByOverlaps()(*inputs)


@reads("CombinedNonMaxSuppression", op=CombinedNonMaxSuppression)
def read_combined(node: SourceNode, boxes: Value, scores: Value, *scalars: Value) -> list[Value]:
    op = CombinedNonMaxSuppression(pad_per_class=node["pad_per_class"], clip_boxes=node["clip_boxes"])
    limits = [_scalar(limit, INT64) for limit in scalars[:2]]
    return op.apply(with_rank(boxes, 4), with_rank(scores, 3), *limits, *map(_scalar, scalars[2:]))


@writes(SoftNonMaxSuppression, "NonMaxSuppressionV5")
def write_soft(op: SoftNonMaxSuppression, *inputs: Value) -> list[Value]:
    return emit_all("NonMaxSuppressionV5", *inputs)


@writes(suppression.SuppressByOverlaps, "NonMaxSuppressionWithOverlaps")
def write_with_overlaps(op: suppression.SuppressByOverlaps, *inputs: Value) -> Value:
    return emit("NonMaxSuppressionWithOverlaps", *inputs)


@writes(CombinedNonMaxSuppression, "CombinedNonMaxSuppression")
def write_combined(op: CombinedNonMaxSuppression, *inputs: Value) -> list[Value]:
    return emit_all("CombinedNonMaxSuppression", *inputs, **op.settings)


@writes(NonMaxSuppression, "NonMaxSuppressionV3")
def write_suppression(op: NonMaxSuppression, boxes: Value, scores: Value, limit: Value, *thresholds: Value) -> Value:
    images, classes, count = ops.dims(scores)
    limit = ops.Clip()(limit, 0, count)  # "no limit" is often the largest int64

    def rows_of(image: Value, label: Value) -> Value:
        inputs = ops.Gather()(boxes, image), ops.Gather()(ops.Gather()(scores, image), label)
        picks = emit("NonMaxSuppressionV3", *inputs, limit, *thresholds, out=_PICKS)
        return ops.stack([*[ops.BroadcastTo()(index, ops.shape_of(picks)) for index in (image, label)], picks], 1)

    def extend(step: Value, rows: Value) -> Value:
        return ops.concat([rows, rows_of(step // classes, step % classes)], 0)

    if scores.shape[:2] == (1, 1):
        return rows_of(constant(0), constant(0))
    return ops.repeat(images * classes, extend, [ops.full([0, 3], 0, INT64)])[0]

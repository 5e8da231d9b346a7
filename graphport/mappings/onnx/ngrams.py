"""TfIdfVectorizer, which counts n-grams."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.ir import FLOAT32, INT64, STRING, Array, Value, constant
from graphport.mappings import SourceNode
from graphport.mappings.onnx import reads
from graphport.ops.families import unrolled
from graphport.ops.strings import strings
from graphport.ops.tables import Find


def _match(tokens: Value, grams: Array, stride: int) -> Value:
    """Which row of `grams` starts at each token, or -1. Tokens are numbers from 0, and -1 for an unknown one."""
    base, length = int(grams.max()) + 2, grams.shape[1]
    width = ops.Maximum()(ops.dim(tokens, 1) - (length - 1) * stride, 0)
    # A prefix is known by the last gram that has it, so the numbers stay small however long the grams are.
    found, prefixes = constant(0), constant(np.zeros(len(grams), INT64))
    for index in range(length):
        following = ops.Minimum()(tokens[:, index * stride :][:, :width], base - 1)
        keys = prefixes * base + constant(grams[:, index])
        found, prefixes = Find()(ops.Where()(following < 0, -1, found * base + following), keys), Find()(keys, keys)
    return found


def _count_grams(node: SourceNode, x: Value) -> Value:
    """For each row of `x`, how often it has each n-gram of the pool."""
    pool = strings(node["pool_strings"]) if x.dtype == STRING else constant(node["pool_int64s"], INT64)
    tokens, counts = Find()(ops.cast(x, pool.dtype), pool), []
    for length, section in enumerate(np.split(Find()(pool, pool).constant, node["ngram_counts"][1:]), 1):
        grams = section.reshape(-1, length)
        shape = [ops.dim(x, 0), len(grams) + 1]  # the last column takes the misses
        total = ops.full(shape, 0, FLOAT32)
        strides = unrolled(node["max_skip_count"] + 2)[1:]
        if node["min_gram_length"] <= length <= node["max_gram_length"] and len(grams):
            found = ops.concat([_match(tokens, grams, stride) for stride in (strides if length > 1 else [1])], 1)
            total = ops.ScatterElements(axis=1, reduction="add")(
                total, found, ops.full(ops.shape_of(found), 1, FLOAT32)
            )
        counts.append(total[:, :-1])
    return ops.concat(counts, 1)


@reads("TfIdfVectorizer", op=Find)
def read_tf_idf(node: SourceNode, x: Value) -> Value:
    counts, weights = _count_grams(node, x[None] if x.rank == 1 else x), node.get("weights")
    if node["mode"] == "IDF":
        counts = ops.Minimum()(counts, 1)
    if weights and node["mode"] != "TF":
        counts *= weights
    columns = node["ngram_indexes"]
    result = ops.add_at(counts, ops.vector(columns), constant(max(columns) + 1), 1)
    return result[0] if x.rank == 1 else result

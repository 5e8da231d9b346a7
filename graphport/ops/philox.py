"""Pseudo-random numbers that depend only on a key and a counter: Philox 4x32 with ten rounds (Salmon et al., 2011)."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.ir import Op, Value
from graphport.ops.bitwise import BitwiseXor, RightShift

_MULTIPLIERS, _KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)


def halves(x: Value) -> tuple[Value, Value]:
    """The low and the high word of a uint64."""
    return ops.cast(x, np.uint32), ops.cast(RightShift()(x, 32), np.uint32)


def joined(low: Value, high: Value) -> Value:
    return ops.cast(high, np.uint64) * 2**32 + ops.cast(low, np.uint64)


class Philox(Op):
    """The first `count` uint32 words of a stream. The key is a vector of one uint64, the counter of two, low first."""

    is_differentiable = False

    def expand(self, key: Value, counter: Value, count: Value) -> Value:
        low = counter[0] + ops.cast(ops.arange((count + 3) / 4), np.uint64)
        high = counter[1] + ops.cast(low < counter[0], np.uint64)
        words, keys, xor = [*halves(low), *halves(high)], list(halves(key)), BitwiseXor()
        for _ in range(10):
            first, second = (halves(ops.cast(word, np.uint64) * m) for word, m in zip(words[::2], _MULTIPLIERS))
            words = [xor(xor(second[1], words[1]), keys[0]), second[0], xor(xor(first[1], words[3]), keys[1]), first[0]]
            keys = [word + step for word, step in zip(keys, _KEY_STEPS)]
        return ops.reshape(ops.reshape(ops.stack(words, 1), [-1])[:count], [count])

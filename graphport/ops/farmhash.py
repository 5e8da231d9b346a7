"""FarmHash's Fingerprint64. Integers may grow past 64 bits; they are cut wherever high bits would move down."""

from __future__ import annotations

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_BLOCK = 64

_Pair = tuple[int, int]


def fingerprint64(data: bytes) -> int:
    size = len(data)
    return (_short(data) if size <= 16 else _medium(data) if size <= _BLOCK else _long(data)) & _MASK


def _word(data: bytes, start: int, size: int = 8) -> int:
    """A negative start counts from the end."""
    return int.from_bytes(data[start : start + size or None], "little")


def _rotate(x: int, bits: int) -> int:
    x &= _MASK
    return (x >> bits | x << 64 - bits) & _MASK


def _mix(x: int) -> int:
    x &= _MASK
    return x ^ x >> 47


def _merge(first: int, second: int, factor: int) -> int:
    return _mix((second ^ _mix((first ^ second) * factor)) * factor) * factor


def _short(data: bytes) -> int:
    size = len(data)
    factor = _K2 + 2 * size
    if size >= 8:
        head, tail = _word(data, 0) + _K2, _word(data, -8)
        return _merge(_rotate(tail, 37) * factor + head, (_rotate(head, 25) + tail) * factor, factor)
    if size >= 4:
        return _merge(size + (_word(data, 0, 4) << 3), _word(data, -4, 4), factor)
    if size:
        return _mix((data[0] + (data[size // 2] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2
    return _K2


def _medium(data: bytes) -> int:
    factor, is_one_round = _K2 + 2 * len(data), len(data) <= 32

    def fold(a: int, b: int, c: int, d: int, salt: int) -> _Pair:
        partial = _rotate(a + b, 43) + _rotate(c, 30) + d
        return partial, _merge(partial, a + _rotate(b + salt, 18) + c, factor)

    head = _word(data, 0) * (_K1 if is_one_round else _K2)
    partial, result = fold(head, _word(data, 8), _word(data, -8) * factor, _word(data, -16) * _K2, _K2)
    if is_one_round:
        return result
    tail = (partial + _word(data, -32)) * factor, (result + _word(data, -24)) * factor
    return fold(_word(data, 16) * factor, _word(data, 24), *tail, head)[1]


def _absorb(half: bytes, a: int, b: int) -> _Pair:
    first, second, third, last = (_word(half, start) for start in range(0, 32, 8))
    a += first
    total = a + second + third
    return total + last, _rotate(b + a + last, 21) + _rotate(total, 44) + a


def _round(
    block: bytes, x: int, y: int, z: int, v: _Pair, w: _Pair, factor: int, weight: int
) -> tuple[int, int, int, _Pair, _Pair]:
    x = _rotate(x + y + v[0] + _word(block, 8), 37) * factor ^ w[1] * weight
    y = _rotate(y + v[1] + _word(block, 48), 42) * factor + v[0] * weight + _word(block, 40)
    z = _rotate(z + w[0], 33) * factor
    v = _absorb(block[:32], v[1] * factor & _MASK, x + w[0] & _MASK)
    w = _absorb(block[32:], z + w[1] & _MASK, y + _word(block, 16) & _MASK)
    return z, y, x, v, w


def _long(data: bytes) -> int:
    seed, (whole, rest) = 81, divmod(len(data) - 1, _BLOCK)
    x, y = seed * _K2 + _word(data, 0), seed * _K1 + 113
    z, v, w = _mix(y * _K2 + 113) * _K2, (0, 0), (0, 0)
    for start in range(0, whole * _BLOCK, _BLOCK):
        x, y, z, v, w = _round(data[start : start + _BLOCK], x, y, z, v, w, _K1, 1)
    factor = _K1 + 2 * (z & 0xFF)
    v = v[0] + w[0] + rest, v[1]
    w = w[0] + rest + v[0], w[1]
    x, y, z, v, w = _round(data[-_BLOCK:], x, y, z, v, w, factor, 9)
    return _merge(_merge(v[0], w[0], factor) + _mix(y) * _K0 + z, _merge(v[1], w[1], factor) + x, factor)

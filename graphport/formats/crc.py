"""The checksum of TensorFlow's checkpoints."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any


def masked_crc(data: Any) -> int:
    """CRC-32C of bytes or of any contiguous buffer, scrambled the way TensorFlow stores it."""
    return masked_crc_of_blocks([data])


def masked_crc_of_blocks(blocks: Iterable[Any]) -> int:
    import google_crc32c

    crc = reduce(google_crc32c.extend, blocks, 0)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF

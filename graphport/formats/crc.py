"""The checksum of TensorFlow's checkpoints."""

from __future__ import annotations

from typing import Any


def masked_crc(data: Any) -> int:
    """CRC-32C of bytes or of any contiguous buffer, scrambled the way TensorFlow stores it."""
    import google_crc32c

    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF

"""Decoding image files."""

from __future__ import annotations

from io import BytesIO

import numpy as np

from graphport.errors import UnsupportedError
from graphport.ir import Array, Op, TensorType, Value


class DecodeImage(Op):
    """The bytes of an image file, as uint8 [height, width, channels]."""

    pixel_format: str = "RGB"  # or BGR, Grayscale
    is_differentiable = False
    is_foldable = False  # converting must not need Pillow

    def infer(self, data: Value) -> TensorType:
        return TensorType(np.dtype(np.uint8), (None, None, 1 if self.pixel_format == "Grayscale" else 3))

    def compute(self, data: Array) -> Array:
        try:
            from PIL import Image
        except ImportError:
            raise UnsupportedError("decoding an image needs Pillow; install it with `pip install pillow`") from None
        try:
            with Image.open(
                BytesIO(data.tobytes()), formats=("BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
            ) as file:
                pixels = np.atleast_3d(np.asarray(file.convert("L" if self.pixel_format == "Grayscale" else "RGB")))
        except (OSError, Image.DecompressionBombError) as error:
            raise ValueError(f"the bytes are not an image that can be decoded: {error}") from error
        return pixels[..., ::-1] if self.pixel_format == "BGR" else pixels

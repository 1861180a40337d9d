"""Pixels of any type and colour to the grey values that an Image holds."""

import numpy as np
import PIL.Image

from fewmark.arrays import Array
from fewmark.errors import FewmarkError

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R 601, as in JPEG and Pillow


def to_grey(pixels: Array, dimensions: int, name: object) -> Array:
    """`dimensions` axes and perhaps one of 1 to 4 channels, to C-contiguous, finite uint8 or float32."""
    coloured = pixels.ndim == dimensions + 1 and pixels.shape[-1] <= 4
    if not (coloured or pixels.ndim == dimensions) or not pixels.size or pixels.dtype.kind not in "buif":
        wanted = "(height, width) or (height, width, 3)" if dimensions == 2 else "(z, y, x)"
        raise FewmarkError(f"{name}: has shape {pixels.shape} and type {pixels.dtype}. Give numbers shaped {wanted}.")
    if coloured:
        pixels = _mix_channels(pixels)
    if pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    if pixels.dtype == bool:
        return np.ascontiguousarray(pixels * np.uint8(255))
    values = np.ascontiguousarray(pixels, np.float32)
    return _fill_gaps(values, name) if pixels.dtype.kind == "f" else values


def on_white(picture: PIL.Image.Image) -> PIL.Image.Image:
    """An 8-bit picture with its transparent parts white, as a browser shows it."""
    if not picture.has_transparency_data:
        return picture
    return PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))


def to_bytes(pixels: Array) -> Array:
    """Values on any scale to uint8 for display, with the extreme 0.1% at each end clipped."""
    if pixels.dtype == np.uint8:
        return pixels
    low, high = np.percentile(pixels.ravel()[:: pixels.size // 1_000_000 * 2 + 1], [0.1, 99.9])
    if high == low:
        low, high = pixels.min(), pixels.max()
    return np.clip((pixels - np.float32(low)) * np.float32(255 / (high - low or 1)) + 0.5, 0, 255).astype(np.uint8)


def _mix_channels(pixels: Array) -> Array:
    channels = pixels.shape[-1]
    if channels == 1:
        return pixels[..., 0]
    if pixels.dtype == np.uint8 and pixels.ndim == 3:
        return np.asarray(on_white(PIL.Image.fromarray(pixels)).convert("L"))
    grey = pixels[..., 0] if channels == 2 else pixels[..., :3].astype(np.float32, copy=False) @ _LUMA
    if channels == 3:
        return grey
    opacity = pixels[..., -1] / np.float32(np.nanmax(pixels[..., -1]) or 1)
    return grey * opacity + np.nanmax(grey) * (1 - opacity)


def _fill_gaps(values: Array, name: object) -> Array:
    """Each NaN or infinity takes the value of the nearest number, so that a gap adds no edge of its own."""
    gaps = ~np.isfinite(values)
    if not gaps.any():
        return values
    if gaps.all():
        raise FewmarkError(f"{name}: every pixel is NaN or infinite. Export the image again.")
    from scipy.ndimage import distance_transform_edt

    return values[tuple(distance_transform_edt(gaps, return_distances=False, return_indices=True))]

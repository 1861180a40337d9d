"""Pixel values: from whatever a file stores to what an Image holds, and from that to grey or to bytes."""

import numpy as np
import PIL.Image

from fewmark.arrays import Array
from fewmark.errors import FewmarkError

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R 601, as in JPEG and Pillow


def standardised(stored: Array, dimensions: int, name: object, colour: bool = True) -> Array:
    """`dimensions` axes and perhaps one of 1 to 4 channels, to opaque, finite uint8 or float32.

    The result is grey, or RGB if the stored values are in colour, `colour` is set and `dimensions` is 2.
    """
    has_channels = stored.ndim == dimensions + 1 and stored.shape[-1] <= 4
    if not (has_channels or stored.ndim == dimensions) or not stored.size or stored.dtype.kind not in "buif":
        wanted = "(height, width) or (height, width, 3)" if dimensions == 2 else "(z, y, x)"
        raise FewmarkError(f"{name}: has shape {stored.shape} and type {stored.dtype}. Give numbers shaped {wanted}.")
    pixels = stored * np.uint8(255) if stored.dtype == bool else stored
    if has_channels:
        pixels = _on_white(pixels) if pixels.shape[-1] in (2, 4) else pixels
        if pixels.shape[-1] == 1:
            pixels = pixels[..., 0]
        elif not colour or dimensions == 3:
            pixels = luma(pixels)
    pixels = contiguous(pixels)
    return _fill_gaps(pixels, dimensions, name) if stored.dtype.kind == "f" else pixels


def contiguous(pixels: Array) -> Array:
    """C-contiguous uint8 or float32, the two types that the kernels are compiled for. Copied only if need be."""
    return np.ascontiguousarray(pixels, np.uint8 if pixels.dtype == np.uint8 else np.float32)


def luma(rgb: Array) -> Array:
    """(..., 3) colours to grey values."""
    if rgb.dtype == np.uint8 and rgb.ndim == 3:
        bands = np.array_split(rgb, 1 + rgb.size // 2**19)  # each stays in the cache, which is three times as quick
        return np.concatenate([PIL.Image.fromarray(band).convert("L") for band in bands if len(band)])
    return rgb.astype(np.float32, copy=False) @ _LUMA


def to_bytes(pixels: Array) -> Array:
    """Values on any scale to uint8 for display, with the extreme 0.1% at each end clipped."""
    if pixels.dtype == np.uint8:
        return pixels
    low, high = np.percentile(pixels.ravel()[:: pixels.size // 1_000_000 * 2 + 1], [0.1, 99.9])
    if high == low:
        low, high = pixels.min(), pixels.max()
    return np.clip((pixels - np.float32(low)) * np.float32(255 / (high - low or 1)) + 0.5, 0, 255).astype(np.uint8)


def _on_white(pixels: Array) -> Array:
    """Grey or RGB with alpha, less the alpha: transparent parts are white, as a browser shows them."""
    values, alpha = pixels[..., :-1], pixels[..., -1:]
    if pixels.dtype == np.uint8 and pixels.ndim == 3:
        picture = PIL.Image.fromarray(pixels).convert("RGBA")
        flat = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture)
        return np.asarray(flat.convert("RGB"))[..., : values.shape[-1]]
    white = np.nanmax(luma(values) if values.shape[-1] == 3 else values)
    opacity = alpha / np.float32(np.nanmax(alpha) or 1)
    return values * opacity + white * (1 - opacity)


def _fill_gaps(values: Array, dimensions: int, name: object) -> Array:
    """Each NaN or infinity takes the value of the nearest number, so that a gap adds no edge of its own."""
    finite = np.isfinite(values)
    if finite.all():
        return values
    gaps = ~finite.all(axis=tuple(range(dimensions, values.ndim)))
    if gaps.all():
        raise FewmarkError(f"{name}: every pixel is NaN or infinite. Export the image again.")
    from scipy.ndimage import distance_transform_edt

    return values[tuple(distance_transform_edt(gaps, return_distances=False, return_indices=True))]

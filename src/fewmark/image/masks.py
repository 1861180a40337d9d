"""Label images: 0 is background, and each other whole number is a region."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image

from fewmark.arrays import AnyPath, Array
from fewmark.errors import FewmarkError
from fewmark.files import replacing
from fewmark.image import medical, pictures, tiff
from fewmark.image.grid import Image
from fewmark.image.read import is_picture
from fewmark.image.segments import Names, flattened, header_fields, read_segments

_LOSSLESS = (".png", ".tif", ".tiff")
_SOFT_EDGE = 4
"""Grey values are a blurred edge, not regions, if at most one in this many equals its neighbours."""


def read_mask(path: AnyPath, names: Names | None = None) -> Image:
    """A mask, with unsigned whole labels as its pixels.

    0/255, black and white in a palette, probabilities and a blurred or JPEG edge all come out as 0/1, and so does a
    dark object on a white ground. A Slicer segmentation's segments take the labels that they have in `names`.
    """
    path = Path(path)
    if is_picture(path):
        return Image(to_labels(_read_values(path), path), np.eye(3))
    stored = medical.read_stored(path)
    if segments := read_segments(path):
        layers = stored.pixels.reshape(*stored.sizes[::-1], -1)
        return replace(stored, pixels=flattened(layers, segments, names or {}, path))
    if stored.pixels.ndim == len(stored.affine):
        raise FewmarkError(f"{path}: has {stored.pixels.shape[-1]} layers. Export it as a single label map.")
    return replace(stored, pixels=to_labels(stored.pixels, path))


def on_grid(mask: Image, like: Image) -> Image:
    """A mask on the grid of its image, from which a segmentation's may be cropped or refined."""
    from scipy.ndimage import affine_transform

    if mask.sizes == like.sizes and np.allclose(mask.affine, like.affine):
        return mask
    indices = mask.to_index @ like.affine
    return replace(
        like, pixels=affine_transform(mask.pixels.T, indices, 0, like.sizes, order=0, mode="grid-constant").T
    )


def to_labels(values: Array, name: object) -> Array:
    """(y, x) or (z, y, x) numbers to labels, by the rules of `read_mask`."""
    labels = _whole_numbers(values, name)
    if not (ground := _ground(labels)):
        return labels
    # Whatever surrounds everything is the background. What was 0 is then an object.
    is_binary = not np.any((labels != 0) & (labels != ground))
    return np.where(labels == ground, 0, np.where(labels == 0, 1 if is_binary else ground, labels)).astype(labels.dtype)


def _ground(values: Array) -> int:
    """The value that fills nearly all of the frame, but not everything; otherwise 0."""
    frame = np.concatenate([values.take([0, -1], axis).ravel() for axis in range(values.ndim)])
    corners = values[np.ix_(*[[0, -1]] * values.ndim)]
    usual = np.sort(frame)[len(frame) // 2]
    return int(usual) if min(np.mean(frame == usual), np.mean(corners == usual)) >= 0.75 and np.ptp(values) else 0


def _whole_numbers(values: Array, name: object) -> Array:
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
    top = values.max()
    if values.min() < 0 or top >= 2**32:
        raise FewmarkError(f"{name}: has values from {values.min()} to {top}. Give a mask, with 0 as background.")
    whole = values.dtype.kind != "f" or (top > 0.5 and np.abs(values - np.rint(values)).max() < 1e-3)
    if not whole and top > 1.5 and top < 128:
        raise FewmarkError(f"{name}: its labels are not whole numbers. Resample masks by nearest neighbour.")
    if not whole or (top > 127 and _is_binary(values, top)):
        return _thresholded(values, top, name)
    values = np.rint(values) if values.dtype.kind == "f" else values
    return np.ascontiguousarray(values, np.min_scalar_type(round(float(top))))


def write_mask(labels: Array, like: Image, path: AnyPath, names: Names | None = None) -> None:
    """Write labels that lie on the grid of `like`, in the format of the path's ending. NRRD keeps their names."""
    name = Path(path).name.lower()
    allowed = medical.VOLUME_ENDINGS[:3] + (".mha",) + _LOSSLESS * (labels.ndim == 2)
    if not name.endswith(allowed):
        raise FewmarkError(f"{path}: cannot hold this mask. End its name in one of {', '.join(allowed)}.")
    labels = labels.astype(np.min_scalar_type(int(labels.max())), copy=False)
    with replacing(path) as scratch:
        if name.endswith(_LOSSLESS):
            _as_picture(labels).save(scratch)
        else:
            medical.write_volume(labels, like, scratch, header_fields(names or {}))


def check_same_grid(mask: Image, image: Image, mask_name: object, image_name: object) -> None:
    """Refuse a mask whose voxels are not its image's. The axes of the two may be stored in different orders."""
    if mask.dimensions == image.dimensions and sorted(mask.sizes) == sorted(image.sizes):
        gaps = np.linalg.norm(image.to_indices(mask.corners)[:, None] - image.to_indices(image.corners), axis=-1)
        if gaps.min(axis=1).max() < 0.25:
            return
    raise FewmarkError(
        f"{mask_name}: its grid ({_describe(mask)}) is not that of {image_name} ({_describe(image)}). "
        "Export the mask on its image's grid."
    )


def check_within(mask: Image, image: Image, mask_name: object, image_name: object) -> None:
    """Refuse a segmentation that lies mostly outside its image. Its grid may be any."""
    middle = image.to_indices(mask.corners.mean(axis=0)) if mask.dimensions == image.dimensions else -np.ones(1)
    if (middle < 0).any() or (middle > image.sizes).any():
        raise FewmarkError(
            f"{mask_name}: lies at {_describe(mask)}, outside {image_name} ({_describe(image)}). Is it that image's?"
        )


def _describe(image: Image) -> str:
    size = " x ".join(map(str, image.sizes))
    if image.dimensions == 2:
        return size
    first, last = (", ".join(f"{value:.5g}" for value in corner) for corner in image.corners[[0, -1]])
    return f"{size}, from {first} to {last} mm"


def _as_picture(labels: Array) -> PIL.Image.Image:
    """Labels too large for 16 bits came from colours, and go back to them."""
    return PIL.Image.fromarray(labels if labels.itemsize <= 2 else (labels[..., None] >> [16, 8, 0]).astype(np.uint8))


def _read_values(path: Path) -> Array:
    if not tiff.is_tiff(path):
        with pictures.opened(path) as picture:
            return pictures.upright(_picture_values(picture, path), picture)
    with tiff.opened(path) as file:
        values, palette = file.values(), file.palette
    if values.dtype != np.uint8:
        return values * np.uint8(1) if values.ndim == 2 else values[..., :3].max(axis=-1)
    page = PIL.Image.fromarray(values)
    if palette is not None:
        page.putpalette(palette.tobytes())
    return _picture_values(page, path)


def _picture_values(picture: PIL.Image.Image, name: object) -> Array:
    if picture.format == "JPEG":
        return _thresholded(np.asarray(picture.convert("L")), 255, name)
    if picture.mode == "P":
        return _palette_values(picture)
    if len(picture.getbands()) == 1:
        return np.asarray(picture).astype(np.uint8) if picture.mode == "1" else np.asarray(picture)
    colour = np.asarray(picture.convert("RGBA"))
    opaque = colour[..., 3] > colour[..., 3].max() / 2
    rgb = colour[..., :3] * opaque[..., None]
    if not rgb.any() and not opaque.all():
        return opaque.view(np.uint8)
    if (rgb == rgb[..., :1]).all():
        return rgb[..., 0]
    return _colour_values(255 - rgb if _ground(rgb.min(axis=-1)) == 255 else rgb)


def _palette_values(picture: PIL.Image.Image) -> Array:
    """The indices, unless the palette is only a way to store grey levels, where black need not be index 0."""
    indices = np.asarray(picture)
    palette = np.zeros((256, 3), np.uint8)
    entries = np.reshape(picture.getpalette() or [], (-1, 3))
    palette[: len(entries)] = entries
    used = np.flatnonzero(np.bincount(indices.ravel()))
    black = used[~palette[used].any(axis=1)]
    if len(black) != 1 or black[0] == 0:
        return indices
    return np.where(indices == black[0], 0, np.where(indices == 0, black[0] if len(used) > 2 else 1, indices))


def _colour_values(rgb: Array) -> Array:
    """Each colour is a label, 0xRRGGBB, so that it is the same in every file."""
    codes = rgb.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)
    brightness = rgb.max(axis=-1)
    blurred = len(np.unique(codes)) > 2 and _is_binary(codes, codes.max())
    return (brightness > brightness.max() / 2).view(np.uint8) if blurred else codes


def _thresholded(values: Array, top: float, name: object) -> Array:
    if np.count_nonzero((values > 0.1 * top) & (values < 0.9 * top)) > 0.25 * values.size:
        raise FewmarkError(f"{name}: is full of shades of grey, like an image and not a mask. Give its segmentation.")
    return np.ascontiguousarray(values > top / 2).view(np.uint8)


def _is_binary(values: Array, top: float) -> bool:
    """Whether the values between 0 and `top`, if any, are just a soft edge: unlike regions, they are seldom flat."""
    between = (values > 0) & (values < top)
    flat = between[1:, 1:] & (values[1:, 1:] == values[:-1, 1:]) & (values[1:, 1:] == values[1:, :-1])
    return bool(_SOFT_EDGE * np.count_nonzero(flat) <= np.count_nonzero(between))

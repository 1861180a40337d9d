import struct
import sys
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import pillow_heif
import pytest
import SimpleITK
import tifffile
from PIL import ImageOps

from fewmark.errors import FewmarkError
from fewmark.image.read import as_image, image_size, read_colour, read_image

RAMP = np.add.outer(np.arange(43), 3 * np.arange(61)).astype(np.uint8)


def turned(path, orientation, pixels=RAMP):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(pixels).save(path, exif=exif.tobytes(), quality=98)
    return path


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("ending", "kind"), [("jpg", "u1"), ("png", "u1"), ("tif", "u1"), ("tif", "u2")])
def test_exif_orientations(tmp_path, orientation, ending, kind):
    path = turned(tmp_path / f"a.{ending}", orientation, RAMP.astype(kind))
    expected = ImageOps.exif_transpose(PIL.Image.open(turned(tmp_path / "expected.png", orientation)))
    assert np.abs(read_image(path).grey - np.asarray(expected, float)).max() <= 2
    assert image_size(path) == read_colour(path).size == expected.size


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_reduced_jpeg_keeps_its_coordinates(tmp_path, orientation):
    y, x = np.indices((203, 301))
    spot = (250 * np.exp(-((x - 111) ** 2 + (y - 70) ** 2) / 300)).astype(np.uint8)
    path = turned(tmp_path / "a.jpg", orientation, np.dstack([spot] * 3))
    full, small = read_image(path), read_image(path, reduce=5)
    centres = [
        image.to_coordinates(np.average(np.argwhere(image.grey)[:, ::-1], 0, image.grey[image.grey > 0]))
        for image in (full, small)
    ]
    assert small.affine[0, 0] == 4
    assert np.allclose(*centres, atol=0.1)


@pytest.mark.parametrize(
    ("mode", "ending"), [("RGB", "bmp"), ("RGBA", "png"), ("LA", "png"), ("P", "png"), ("CMYK", "jpg"), ("RGB", "TIF")]
)
def test_colour_modes(tmp_path, mode, ending):
    PIL.Image.fromarray(RAMP).convert(mode).save(tmp_path / f"a.{ending}")
    assert np.abs(read_image(tmp_path / f"a.{ending}").grey - RAMP.astype(float)).mean() < 1


def test_transparency_is_white():
    assert as_image(np.array([[[9, 9, 9, 0], [9, 9, 9, 255]]], np.uint8)).grey.tolist() == [[255, 9]]


@pytest.mark.parametrize("kind", ["u2", ">u2", "i2", "u4", "f4", "f8"])
@pytest.mark.parametrize("colour", [False, True])
def test_deep_tiffs_keep_their_values(tmp_path, kind, colour):
    values = RAMP.astype(int) * 13 + 1
    stored = (np.dstack([values] * 3) if colour else values).astype(kind)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb" if colour else "minisblack", compression="zlib")
    assert np.allclose(read_image(tmp_path / "a.tif").grey, values, rtol=1e-5)
    assert np.ptp(read_colour(tmp_path / "a.tif")) == 255


@pytest.mark.parametrize("ending", ["png", "tif"])
@pytest.mark.parametrize("colour", [False, True])
def test_sixteen_bits_survive(tmp_path, ending, colour):
    values = RAMP.astype(np.uint16) * 13
    image = SimpleITK.GetImageFromArray(np.dstack([values] * 3) if colour else values, isVector=colour)
    SimpleITK.WriteImage(image, str(tmp_path / f"a.{ending}"), True, -1, compressor="LZW" if ending == "tif" else "")
    assert np.allclose(read_image(tmp_path / f"a.{ending}").grey, values, rtol=1e-5)


def test_gaps_take_their_neighbours_value():
    given = np.array([[np.nan, 2, 5, np.inf]])
    assert as_image(given).pixels.tolist() == [[2, 2, 5, 5]]
    assert np.isnan(given[0, 0])


def test_grey_bytes_are_not_copied():
    assert as_image(RAMP).pixels is RAMP


@pytest.mark.parametrize("bad", [np.zeros(5), np.zeros((9, 9, 9)), np.zeros((0, 4)), np.full((4, 4), np.nan), None])
def test_arrays_that_are_no_picture(bad):
    with pytest.raises(FewmarkError):
        as_image(bad)


@pytest.mark.parametrize(
    ("ending", "kind"), [("jpg", "u1"), ("png", "u1"), ("bmp", "u1"), ("tif", "u1"), ("tif", "u2")]
)
@pytest.mark.parametrize("share", [0, 0.003, 0.7])
def test_files_cut_short_are_named(tmp_path, ending, kind, share):
    path = tmp_path / f"cut.{ending}"
    PIL.Image.fromarray(np.random.default_rng(0).integers(0, 255, (90, 90)).astype(kind)).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(FewmarkError, match=path.name):
        read_image(path)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    path = turned(tmp_path / "a.png", 1)
    header = b"IHDR" + struct.pack(">IIBBBBB", 20_000, 20_000, 8, 0, 0, 0, 0)
    data = path.read_bytes()
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(FewmarkError, match="178 megapixels"):
        read_image(path)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif"])
def test_colour_is_kept_and_grey_does_not_depend_on_it(tmp_path, ending):
    rgb = np.dstack([RAMP, 255 - RAMP, RAMP // 2])
    path = turned(tmp_path / f"a.{ending}", 1, rgb)
    coloured, grey = read_image(path), read_image(path, colour=False)
    assert np.abs(coloured.rgb - rgb.astype(int)).mean() < 1.5
    assert np.abs(grey.pixels - rgb @ [0.299, 0.587, 0.114]).max() < 2
    assert np.array_equal(coloured.grey, grey.pixels) and grey.grey is grey.pixels
    assert coloured.sizes == grey.sizes == (61, 43) and coloured.dimensions == 2
    assert np.array_equal(grey.rgb, np.dstack([grey.pixels] * 3))


@pytest.mark.parametrize("ending", ["avif", "heic", "jp2", "j2k"])
def test_what_phones_and_scanners_write(tmp_path, ending):
    pillow_heif.register_heif_opener()
    rgb, orientation = np.dstack([RAMP, 255 - RAMP, RAMP // 2]), 1 if "j" in ending else 6
    path = turned(tmp_path / f"a.{ending}", orientation, rgb)
    expected = np.rot90(rgb, 0 if orientation == 1 else -1).astype(int)
    assert np.abs(read_image(path).pixels - expected).mean() < 3
    assert image_size(path) == expected.shape[1::-1]
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(FewmarkError, match=path.name):
        read_image(path)


def test_heic_without_its_extra_says_how_to_get_it(tmp_path, monkeypatch):
    pillow_heif.from_pillow(PIL.Image.fromarray(RAMP)).save(tmp_path / "renamed.jpg")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(FewmarkError, match=r"renamed\.jpg: needs the heic extra"):
        read_image(tmp_path / "renamed.jpg")


@pytest.mark.parametrize("shape", [(43, 61), (43, 61, 3)])
def test_deep_jpeg_2000_keeps_its_bits(tmp_path, shape):
    values = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(values, reversible=True))
    assert np.array_equal(read_image(tmp_path / "a.jp2").pixels, values)


@pytest.mark.parametrize("ending", ["gif", "png", "webp"])
def test_no_frame_of_an_animation_is_dropped(tmp_path, ending):
    PIL.Image.fromarray(RAMP).save(tmp_path / f"a.{ending}", save_all=True, append_images=[PIL.Image.fromarray(~RAMP)])
    with pytest.raises(FewmarkError, match="animation"):
        read_image(tmp_path / f"a.{ending}")

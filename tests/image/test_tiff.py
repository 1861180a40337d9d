import numpy as np
import PIL.Image
import pytest
import tifffile

from fewmark.errors import FewmarkError
from fewmark.image.masks import read_mask
from fewmark.image.read import image_size, read_image, stated_spacing

RAMP = np.add.outer(np.arange(40) ** 2 // 20, 3 * np.arange(56)).astype(np.uint8)
COLOURS = np.dstack([RAMP, 255 - RAMP, RAMP // 2])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("kind", ["<u1", ">i2", "<u4", ">f4", "<f8"])
@pytest.mark.parametrize("compression", ["lzw", "packbits", "zstd"])
def test_every_type_under_every_lossless_compression(path, kind, compression):
    options = {"predictor": compression == "lzw", "tile": (16, 16) if compression == "zstd" else None}
    tifffile.imwrite(path, RAMP.astype(kind), byteorder=kind[0], compression=compression, **options)
    assert np.array_equal(read_image(path).pixels, RAMP)


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "jpeg"])
@pytest.mark.parametrize("mode", ["RGB", "CMYK", "YCbCr"])
def test_colour_spaces_as_libtiff_writes_them(path, mode, compression):
    PIL.Image.fromarray(COLOURS).convert(mode).save(path, compression=compression)
    assert np.abs(read_image(path).pixels - COLOURS.astype(int)).mean() < 2


def test_few_bits_palettes_and_white_as_zero(path):
    PIL.Image.fromarray(RAMP > 99).save(path, compression="group4")
    assert np.array_equal(read_image(path).pixels, 255 * (RAMP > 99))
    assert np.array_equal(read_mask(path).pixels, RAMP > 99)
    tifffile.imwrite(path, 255 - RAMP, photometric="miniswhite")
    assert np.array_equal(read_image(path).pixels, RAMP)
    palette = np.random.default_rng(0).integers(1, 256, (3, 256)).astype(np.uint16)
    tifffile.imwrite(path, RAMP // 100, colormap=palette * 257)
    assert np.array_equal(read_image(path).pixels, palette.T[RAMP // 100])
    assert np.array_equal(read_mask(path).pixels, RAMP // 100)


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("kind", ["u1", "u2"])
@pytest.mark.parametrize("values", [RAMP, COLOURS])
def test_an_extra_sample_is_alpha_only_if_it_says_so(path, planes, kind, values):
    def read(meaning):
        samples = np.dstack([values, 255 * (RAMP < 150)]).astype(kind)
        samples = np.moveaxis(samples, -1, 0) if planes == "separate" else samples
        photometric = "rgb" if values.ndim == 3 else "minisblack"
        tifffile.imwrite(path, samples, photometric=photometric, planarconfig=planes, extrasamples=[meaning])
        return read_image(path)

    assert np.array_equal(read("unspecified").pixels, values)
    grey = read("unassalpha").grey
    assert np.allclose(grey[RAMP >= 150], grey.max()) and np.ptp(grey[RAMP < 150]) > 20


def test_premultiplied_alpha_is_not_applied_twice(path):
    tifffile.imwrite(
        path, np.uint8([[[40, 40, 40, 102], [9, 9, 9, 255]]]), photometric="rgb", extrasamples=["assocalpha"]
    )
    assert read_image(path).grey.tolist() == [[40 + 255 - 102, 9]]


@pytest.mark.parametrize("layout", ["flagged first", "unflagged first", "unflagged last", "above a subfile"])
def test_a_thumbnail_is_not_the_picture(path, layout):
    small = RAMP[::4, ::4] if "unflagged" in layout else RAMP[:9, :9]
    pages = [
        (small, {"subfiletype": "unflagged" not in layout, "subifds": int("subfile" in layout) or None}),
        (RAMP, {}),
    ]
    with tifffile.TiffWriter(path) as file:
        for pixels, options in pages[:: -1 if "last" in layout else 1]:
            file.write(pixels, metadata=None, **options)
    assert np.array_equal(read_image(path).pixels, RAMP) and image_size(path) == (56, 40)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"imagej": True, "truncate": True}])
def test_a_stack_is_refused_but_channels_are_one_picture(path, options):
    tifffile.imwrite(path, np.stack([RAMP] * 3), photometric="minisblack", metadata={"axes": "ZYX"}, **options)
    with pytest.raises(FewmarkError, match="holds 3 pages"):
        read_image(path)
    if len(options) == 1:
        planes = np.moveaxis(COLOURS, -1, 0) * np.uint16(9)
        tifffile.imwrite(path, planes, photometric="minisblack", metadata={"axes": "CYX"}, **options)
        assert np.array_equal(read_image(path).pixels, COLOURS * np.uint16(9))


def imagej(unit, *resolution, **more):
    return {"imagej": True, "resolution": resolution, "metadata": {"unit": unit}, **more}


@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        (imagej("mm", 50, 50), (0.02, 0.02)),
        (imagej("micron", 2, 4), (0.0005, 0.00025)),
        (imagej("\\u00B5m", 2, 4, extratags=[(274, "H", 1, 6)]), (0.00025, 0.0005)),
        (imagej("cm", 100, 100), (0.1, 0.1)),
        (imagej("inch", 254, 254), (0.1, 0.1)),
        (imagej("inch", 72, 72), None),
        (imagej("cm", 300 / 2.54, 300 / 2.54), None),
        (imagej("pixel", 1, 1), None),
        ({"imagej": True, "resolution": (5, 5)}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 6.5, "PhysicalSizeY": 6.5}}, (0.0065, 0.0065)),
        ({"ome": True, "metadata": {"PhysicalSizeX": 2, "PhysicalSizeXUnit": "mm", "PhysicalSizeY": 30}}, (2, 0.03)),
        ({"ome": True, "resolution": (300, 300)}, None),
        ({"resolution": (254, 254), "resolutionunit": "inch"}, None),
        ({"resolution": (100, 100), "resolutionunit": "centimeter"}, None),
    ],
)
def test_a_calibration_is_read_and_a_printing_resolution_is_not(path, options, spacing):
    tifffile.imwrite(path, RAMP, **options)
    assert read_image(path).spacing == stated_spacing(path) == (spacing and pytest.approx(spacing))


def test_content_counts_and_not_the_ending(tmp_path, path):
    PIL.Image.fromarray(RAMP).save(path, "PNG")
    tifffile.imwrite(tmp_path / "b.png", RAMP)
    assert np.array_equal(read_image(path).pixels, read_image(tmp_path / "b.png").pixels)

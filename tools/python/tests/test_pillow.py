"""A Pillow image of any mode gives the descriptor of its file."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

PIXELS = np.random.default_rng(5).integers(0, 256, (5, 7, 4), np.uint8).repeat(16, 0).repeat(16, 1)
PIXELS[0, :2, 0] = 0, 255
GREY = PIXELS[..., 0]

DEEP = {
    "floats to 1": (GREY / 255).astype(np.float32),
    "floats to 255": GREY.astype(np.float32),
    "floats to 65535": GREY * np.float32(257),
    "tiny floats": GREY * np.float32(1e-6),
    "floats about zero": (GREY / 127.5 - 1).astype(np.float32),
    "16 bits": GREY * np.uint16(257),
    "big-endian": (GREY * np.uint16(256)).astype(">u2"),
    "12 bits in 16": GREY * np.uint16(16),
    "8 bits in 16": GREY.astype(np.uint16),
    "8 bits in 32": GREY.astype(np.int32),
    "16 bits in 32": GREY * np.int32(257),
    "negative": GREY * np.int32(16) - 1024,
}


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def opened(file):
    return Image.open(io.BytesIO(file))


def differences(db, one, other):
    return np.abs(db.describe(one)["colour"].astype(int) - db.describe(other)["colour"])


def gap(db, one, other):
    return differences(db, one, other).max()


@pytest.mark.parametrize("scale", DEEP)
def test_deep_samples_equal_their_file_and_show_their_picture(numbered, scale):
    image = Image.fromarray(DEEP[scale])
    file = encoded(image, "TIFF")
    assert gap(numbered, image, file) == gap(numbered, opened(file), file) == 0
    assert differences(numbered, image, GREY).mean() < 1


def test_floats_with_highlights_or_gaps_equal_their_file(numbered):
    floats = DEEP["floats to 1"].copy()
    floats[:8, :8], floats[-8:, :8] = 40, np.nan
    file = encoded(Image.fromarray(floats), "TIFF")
    assert gap(numbered, opened(file), file) == 0


def test_a_deep_image_keeps_its_orientation_and_transparency(numbered):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    samples = DEEP["16 bits"]
    file = encoded(Image.fromarray(samples), "PNG", exif=exif, transparency=int(samples[20, 20]))
    assert gap(numbered, opened(file), file) == 0


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK"])
def test_a_mode_of_8_bits_equals_its_file(numbered, mode):
    image = Image.fromarray(PIXELS)
    image = image.convert(mode) if mode.endswith("A") else image.convert("RGB").convert(mode)
    assert gap(numbered, image, encoded(image, "TIFF")) == 0


def test_ycbcr_equals_its_file_but_for_rounding(numbered):
    image = Image.fromarray(PIXELS[..., :3]).convert("YCbCr")
    assert differences(numbered, image, encoded(image, "TIFF")).mean() < 1


@pytest.mark.parametrize(("mode", "plain"), [("La", "LA"), ("RGBa", "RGBA"), ("HSV", "RGB"), ("LAB", "RGB")])
def test_a_mode_that_no_readable_file_has_equals_its_plain_form(numbered, mode, plain):
    image = Image.fromarray(PIXELS).convert(plain).convert(mode)
    assert gap(numbered, image, image.convert(plain)) == 0


def test_a_profile_that_does_not_fit_is_passed_over(numbered):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    file = encoded(Image.fromarray(DEEP["16 bits"]), "PNG", icc_profile=profile)
    assert gap(numbered, opened(file), GREY) == 0

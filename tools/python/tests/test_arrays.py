"""Pictures and descriptors in each form that Python holds them."""

import io
from pathlib import Path

import numpy as np
import pytest
import quipdb
from PIL import ExifTags, Image, ImageOps

FORMATS = Path(__file__).resolve().parents[4] / "shared" / "data" / "formats"
PIXELS = np.random.default_rng(3).integers(0, 256, (5, 7, 3), np.uint8).repeat(16, 0).repeat(16, 1)


def encoded(image, **options):
    file = io.BytesIO()
    image.save(file, "PNG", **options)
    return file.getvalue()


def gap(db, one, other):
    return np.abs(db.describe(one)["colour"].astype(int) - db.describe(other)["colour"]).max()


FORMS = {
    "array": lambda: PIXELS,
    "fortran": lambda: np.asfortranarray(PIXELS),
    "negative strides": lambda: PIXELS[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "every other": lambda: PIXELS.repeat(2, 1)[:, ::2],
    "float": lambda: PIXELS / 255,
    "big-endian 16 bits": lambda: (PIXELS * np.uint16(257)).astype(">u2"),
    "int64": lambda: PIXELS.astype(int),
    "opaque": lambda: np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)]),
    "pillow": lambda: Image.fromarray(PIXELS),
    "palette": lambda: Image.fromarray(PIXELS).quantize(64),
    "file object": lambda: io.BytesIO(encoded(Image.fromarray(PIXELS))),
    "memoryview": lambda: memoryview(encoded(Image.fromarray(PIXELS))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_picture_gives_one_descriptor(db, form):
    assert gap(db, FORMS[form](), encoded(Image.fromarray(PIXELS))) == 0


@pytest.mark.parametrize("mode", ["1", "L", "LA", "RGBA", "P", "I;16"])
def test_a_pillow_image_equals_its_file(db, mode):
    image = Image.fromarray(np.dstack([PIXELS, PIXELS[::-1, :, 0]]))
    image = Image.fromarray(PIXELS[..., 0] * np.uint16(257)) if mode == "I;16" else image.convert(mode)
    assert gap(db, Image.open(io.BytesIO(encoded(image))), encoded(image)) == 0


def test_a_pillow_image_is_turned_upright_once(db):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image = Image.open(io.BytesIO(encoded(Image.fromarray(np.rot90(PIXELS)), exif=exif)))
    assert gap(db, image, PIXELS) == gap(db, ImageOps.exif_transpose(image), PIXELS) == 0


@pytest.mark.skipif(not FORMATS.is_dir(), reason="reads ../shared/data")
def test_real_files_give_the_same_through_pillow(db):
    distances = {}
    for path in [*(FORMATS / "same-picture").iterdir(), *(FORMATS / "orientation").iterdir()]:
        try:
            image = Image.open(path)
            image.load()
        except OSError:
            continue  # Pillow reads fewer formats.
        db.insert("file", path)
        distances[path.name] = db.search(image, prefix="file")[0].distance
    assert len(distances) > 30
    assert {name: distance for name, distance in distances.items() if distance > 0.015} == {}


@pytest.mark.parametrize(
    ("picture", "error", "words"),
    [
        (PIXELS.transpose(2, 0, 1), ValueError, "channels"),
        (PIXELS[:0], ValueError, "shape"),
        (PIXELS.astype(float), ValueError, "from 0 to 1"),
        (PIXELS * np.nan, ValueError, "nan"),
        (PIXELS.astype(complex), TypeError, "real"),
        (7, TypeError, "not this int"),
        (b"junk", quipdb.PictureError, "not a picture"),
        (__file__, quipdb.PictureError, "test_arrays.py"),
        ("missing.jpg", FileNotFoundError, "missing.jpg"),
    ],
)
def test_a_bad_picture_names_its_fault(numbered, picture, error, words):
    with pytest.raises(error, match=words):
        numbered.search(picture)


def unaligned(array):
    buffer = b"\0" + array.astype(np.float32).tobytes()
    return np.frombuffer(buffer, np.float32, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        unaligned,
        np.ndarray.tolist,
        lambda array: array[::-1].copy()[::-1],
        lambda array: array.reshape(len(array), -1),
        lambda array: array.astype(">f4"),
        lambda array: array.astype(np.float16),
    ],
)
def test_descriptors_come_out_as_they_went_in(tmp_path, rows, layout):
    with quipdb.open(tmp_path / "db", features="colour") as db:
        assert db.import_descriptors(layout(rows[:3]), np.array(["c", "a", "b"])).added == 3
        keys, array = db.export_descriptors()
        assert (keys, array.dtype) == (["a", "b", "c"], np.uint8)
        assert np.array_equal(array, rows[[1, 2, 0]])
        assert np.array_equal(db.descriptor("c"), rows[0])


def test_a_bad_import_changes_nothing(tmp_path, rows):
    with quipdb.open(tmp_path / "db", features="colour") as db:
        for array, keys, words in [
            (rows[:2], ["a", "a"], "twice"),
            (rows[:2], ["a"], "1 keys for 2 rows"),
            (rows[:2, :5], None, "shape"),
            (rows[:2] + 200.0, None, "outside the range"),
        ]:
            with pytest.raises(ValueError, match=words):
                db.import_descriptors(array, keys)
        assert len(db) == 0


@pytest.mark.parametrize("low", [-1.0, 1e9])
def test_an_external_feature_of_floats_beside_a_built_in_one(tmp_path, low):
    feature = quipdb.Feature("own", dims=4, levels=(0, 1), range=(low, low + 2))
    vectors = np.random.default_rng(4).uniform(low, low + 2, (20, 5, 4))
    with quipdb.open(tmp_path / "db", features=["colour", feature]) as db:
        assert db.schema.features["own"] == feature
        assert db.schema.nodes["own"] == ("0", "00", "01", "02", "03")
        with db.batch():
            for row, nodes in enumerate(vectors):
                db.insert(f"{row:02}", PIXELS, descriptor={"own": nodes})
        keys, stored = db.export_descriptors("own")
        assert np.abs(stored - vectors).max() <= 1.001 / 255
        assert db.import_descriptors(stored, keys, feature="own").unchanged == 20
        assert db.search(descriptor=vectors[7], by="own")[0][:2] == ("07", 0)
        assert db.search(vectors={"03": vectors[7, 4]}, by="own")[0][:2] == ("07", 0)
        assert db.search_many(descriptors=vectors, by="own", k=1).keys[:, 0].tolist() == keys
        both = {**db.describe(PIXELS), "own": vectors[7]}
        assert db.search(descriptor=both, by=["colour", "own"])[0][:2] == ("07", 0)
        db.insert("bare", PIXELS)
        assert list(db.keys(lacking="own")) == ["bare"]

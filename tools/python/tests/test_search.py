import base64
import io
import pickle
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import quipdb
from PIL import Image

NODES = ["0", *(f"0{a}" for a in range(4)), *(f"0{a}{b}" for a in range(4) for b in range(4))]
DEFAULT = np.array([4.0 ** (1 - len(node)) for node in NODES])
QUERY = np.random.default_rng(2).integers(0, 256, (21, 9), np.uint8)


def only(*nodes):
    return DEFAULT * np.isin(NODES, nodes)


def brute_force(rows, query, weights=DEFAULT, exponent=2, dimensions=None):
    powers = np.abs(rows.astype(float) - query) ** exponent
    return np.average(np.average(powers, -1, dimensions) ** (1 / exponent) / 255, -1, weights)


def assert_nearest(matches, distances, count=10):
    order = sorted(range(len(distances)), key=lambda row: (distances[row], str(row)))[:count]
    assert [match.key for match in matches] == list(map(str, order))
    assert [match.distance for match in matches] == pytest.approx(distances[order], abs=1e-12)


@pytest.mark.parametrize(
    ("settings", "model"),
    [
        ({}, {}),
        ({"k": None, "rotate": False, "plan": "paper"}, {}),
        ({"k": np.int64(10), "mirror": np.False_, "by": iter(["colour"])}, {}),
        ({"region": ["000", "001", "03"]}, {"weights": only("000", "001", "03")}),
        ({"region": "012"}, {"weights": only("012")}),
        ({"metric": "l1", "by": {"colour": 2}}, {"exponent": 1}),
        ({"weights": np.array([0, 0, 1])}, {"weights": only(*NODES[5:])}),
        ({"node_weights": {"0": 0}}, {"weights": only(*NODES[1:])}),
        ({"dimension_weights": range(9)}, {"dimensions": np.arange(9)}),
    ],
)
def test_settings_give_what_a_brute_force_does(numbered, rows, settings, model):
    assert_nearest(numbered.search(descriptor=QUERY, **settings), brute_force(rows, QUERY, **model))


def test_thresholds(numbered, rows):
    distances = brute_force(rows, QUERY)
    limit = np.sort(distances)[24:26].mean()
    assert_nearest(numbered.search(descriptor=QUERY, within=limit), distances, 25)
    near = brute_force(rows, QUERY, only("0")) <= 0.25
    for settings in [{"node_thresholds": {"0": 0.25}}, {"level_thresholds": [0.25 / 3]}]:
        matches = numbered.search(descriptor=QUERY, **settings)
        assert_nearest(matches, np.where(near, distances, np.inf), near.sum())


def test_paint_vectors_and_keys(numbered, rows):
    painted = brute_force(rows[..., :3], [0x33, 0x66, 0xFF], only("000", "03"))
    assert_nearest(numbered.search(paint={"000": "#36f", "03": (0x33, 0x66, 0xFF)}), painted)
    assert_nearest(numbered.search(vectors={"01": QUERY[2].tolist()}), brute_force(rows, QUERY, only("01")))
    assert_nearest(numbered.search(key="5"), brute_force(rows, rows[5]))


def test_translate_and_sub_image_say_where(numbered, rows):
    [moved] = numbered.search(vectors={"000": rows[9, NODES.index("033")]}, translate=True, k=1)
    assert (moved.key, moved.distance, moved.box) == ("9", 0, (0.75, 0.75, 0.25, 0.25))
    [part] = numbered.search(key="9", quadrant="01", sub_image=True, level=1, k=1)
    assert (part.key, part.distance, part.quadrant, part.box) == ("9", 0, "01", (0.5, 0, 0.5, 0.5))


def test_turns_crops_copies_and_prefixes(db, photos):
    city = Image.open(photos / "city.jpg")
    [turned] = db.search(city.transpose(Image.Transpose.ROTATE_90), rotate=True, mirror=True, k=1)
    assert (turned.key, turned.transform) == (str(photos / "city.jpg"), "rotate90")
    width, height = city.size
    cut = db.search(city.crop((width * 0.1, height * 0.2, width * 0.8, height * 0.9)), crop=True)[0]
    assert (cut.key, cut.box) == (str(photos / "city.jpg"), pytest.approx((0.1, 0.2, 0.7, 0.7), abs=0.05))
    sunsets = {str(photos / "sunset.jpg"), str(photos / "sunset-small.jpg")}
    assert {match.key for match in db.search(photos / "sunset.jpg", copies=True)} == sunsets
    assert {match.key for match in db.search(city, prefix=sunsets)} == sunsets


def test_explain(numbered):
    matches = numbered.search(descriptor=QUERY, plan="lines", explain=True)
    assert matches == numbered.search(descriptor=QUERY)
    assert (matches.explanation["images"], len(matches.explanation["stages"])) == (2000, 4)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({}, TypeError, "exactly one"),
        ({"key": "1", "descriptor": QUERY}, TypeError, "exactly one"),
        ({"key": "1", "n": 3}, TypeError, "'n' is not a search setting"),
        ({"key": "1", "region": [0]}, TypeError, "a node is a str"),
        ({"key": "1", "region": ["05"]}, ValueError, "05"),
        ({"key": "1", "region": []}, ValueError, "region"),
        ({"key": "1", "k": -1}, ValueError, "k: "),
        ({"key": "1", "prefix": []}, ValueError, "empty"),
        ({"key": "absent"}, KeyError, "absent"),
        ({"paint": {"0": (0.2, 0.4, 1.0)}}, ValueError, "not a colour"),
        ({"descriptor": QUERY.T}, ValueError, "shape"),
        ({"descriptor": QUERY / 255}, ValueError, "round them away"),
        ({"descriptor": QUERY * np.nan}, ValueError, "outside the range"),
        ({"descriptor": QUERY, "by": "other"}, ValueError, "no feature"),
        ({"picture": QUERY}, ValueError, "looks like a descriptor"),
    ],
)
def test_a_bad_query_names_its_fault(numbered, arguments, error, words):
    with pytest.raises(error, match=words):
        numbered.search(**arguments)


def test_a_batch_equals_its_single_searches(numbered, rows):
    singles = [numbered.search(descriptor=row, k=5, rotate=True) for row in rows[:40]]
    for examples in [{"descriptors": np.asfortranarray(rows[:40], float)}, {"keys": map(str, range(40))}]:
        batch = numbered.search_many(**examples, k=5, rotate=True)
        assert list(batch) == singles
        for column, field in [("keys", "key"), ("distances", "distance"), ("transforms", "transform")]:
            assert getattr(batch, column).tolist() == [
                [getattr(one, field) for one in row] for row in singles
            ]
        assert batch.boxes.shape == (40, 5, 4)
        assert batch[-1] == singles[-1]


def test_short_rows_of_a_batch_are_padded(numbered, rows):
    batch = numbered.search_many(descriptors=[rows[3], QUERY], within=0.01)
    assert (batch.counts.tolist(), batch.keys.tolist()) == ([1, 0], [["3"], [None]])
    assert batch.distances.tolist() == [[0], [np.inf]]
    assert numbered.search_many(descriptors=rows[:0]).keys.shape == (0, 0)


def test_a_batch_of_pictures_names_the_one_that_fails(db, photos):
    pictures = [photos / "fish.jpg", (photos / "city.jpg").read_bytes()]
    assert db.search_many(pictures, k=1).keys[:, 0].tolist() == [str(pictures[0]), str(photos / "city.jpg")]
    with pytest.raises(quipdb.PictureError) as caught:
        db.search_many([*pictures, b"junk"])
    assert caught.value.__notes__ == ["in query 2 of the batch"]


def pairs(groups):
    name = lambda record: record.key.rpartition("/")[2]  # noqa: E731
    return [sorted(map(name, [group.keep, *group.copies, *group.versions])) for group in groups]


def test_duplicates(db, photos):
    sunsets = ["sunset-small.jpg", "sunset.jpg"]
    groups = db.duplicates()
    assert pairs(groups) == [["lighthouse-mirrored.jpg", "lighthouse.jpg"], sunsets]
    assert groups[1].keep == db[photos / "sunset.jpg"]
    assert groups[1].spare_bytes == groups[1].copies[0].bytes == (photos / "sunset-small.jpg").stat().st_size
    [mirrored] = groups[0].versions
    assert (mirrored.match, mirrored.why, groups[0].copies) == ("edited", "it is mirrored", [])
    assert [group.copies for group in db.duplicates(protect=photos)] == [[], []]
    assert pickle.loads(pickle.dumps(groups)) == groups
    assert db.duplicates(identical=True) == []
    [group] = db.duplicates(photos, transforms=False, prefer=photos / "sunset-small.jpg")
    assert (pairs([group]), group.keep.key) == ([sunsets], str(photos / "sunset-small.jpg"))


def test_insert_unless_copy(tmp_path, photos):
    with quipdb.open(tmp_path / "uploads") as db:
        assert db.insert_unless_copy("first", photos / "sunset.jpg", value=b"1") is None
        assert db.insert_unless_copy("second", photos / "sunset-small.jpg").value == b"1"
        assert list(db) == ["first"]


def test_matches_say_what_pixels_showed(db, photos):
    assert [m.match for m in db.search(photos / "sunset.jpg", copies=True)] == ["identical", "similar"]
    assert [m.confirmed for m in db.search(photos / "fish.jpg", crop=True, within=1, k=2)] == [True, False]
    assert db.least_crop() == 0.5


def read_sample(key):
    return (Path(__file__).parents[3] / "docs/samples" / key).read_bytes()


def test_a_loader_lets_pixels_decide_and_its_exception_comes_through(tmp_path, photos):
    small = photos / "sunset-small.jpg"
    with quipdb.open(tmp_path / "uploads", loader=read_sample) as db:
        db.insert("sunset.jpg", photos / "sunset.jpg")
        assert db.insert_unless_copy("sunset-small.jpg", small).match == "similar"
        assert pickle.loads(pickle.dumps(db.snapshot())).search(small, copies=True)[0].match == "similar"
        assert quipdb.open(db.path, readonly=True).search(small, copies=True)[0].match == "unverified"
        db.insert("sunset-small.jpg", small)
        assert [copy.key for copy in db.duplicates()[0].copies] == ["sunset-small.jpg"]
    with pytest.raises(KeyError, match="sunset"):
        quipdb.open(db.path, readonly=True, loader={}.__getitem__).search(small, copies=True)


def test_other_spellings_and_the_limit_on_threads(db, photos):
    vector = db.descriptor(photos / "fish.jpg", "color")[1]
    assert db.search(vectors={"top-left": vector}, by="color") == db.search(vectors={"00": vector})
    assert db.search(descriptor={"color": db.descriptor(photos / "fish.jpg")})[0].distance == 0
    with pytest.raises(ValueError, match="at most 1024"):
        db.duplicates(threads=5000)


class Page(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.tags, self.pictures, self.text = set(), [], ""
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "img":
            self.pictures.append(Image.open(io.BytesIO(base64.b64decode(dict(attrs)["src"].split(",")[1]))))

    def handle_data(self, data):
        self.text += data


def test_a_notebook_draws_thumbnails_and_keeps_names_as_text(db, photos):
    name = '"><b>bold & co.jpg'
    (photos / "fish.jpg").rename(photos / name)
    db.add(photos)
    (photos / "city.jpg").unlink()
    page = Page(db.search(photos / name, k=12))
    assert [max(picture.size) for picture in page.pictures] == [160] * 11
    assert name in page.text
    assert "b" not in page.tags
    assert len(Page(db.duplicates()).pictures) == 4


def test_a_notebook_draws_only_the_first_of_many(numbered):
    assert "and 940 more matches" in Page(numbered.search(key="1", k=1000)).text


def test_each_of_the_librarys_settings_has_a_type():
    declared = {name.replace("-", "_") for name in quipdb._native.search_settings()}
    assert set(quipdb.SearchSettings.__annotations__) == declared | {"prefix", *quipdb.Filter.__annotations__}

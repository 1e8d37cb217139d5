import contextlib
import io
import multiprocessing
import re
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import quipdb
from conftest import SAMPLES
from PIL import Image


def test_every_kind_of_value_comes_back(db, photos):
    noon, key = datetime(1969, 7, 20, 12, 0, 0, 7, UTC), photos / "fish.jpg"
    given = [
        (np.int32(3), 3),
        (pa.scalar(2.5), 2.5),
        (np.True_, True),
        (noon.astimezone(timezone(timedelta(hours=9))), noon),
        (np.datetime64("1969-07-20T12:00:00.000007000"), noon),
        (pd.Timestamp(noon), noon),
        (date(2008, 1, 2), datetime(2008, 1, 2, tzinfo=UTC)),
        (np.array(["b", "a"]), ["b", "a"]),
        *[(missing, None) for missing in (None, np.nan, pd.NA, pd.NaT, pa.scalar(None, pa.int8()))],
    ]
    db.set_attributes(key, {f"a{number}": value for number, (value, _) in enumerate(given)})
    found = [db[key].attributes.get(f"a{number}") for number in range(len(given))]
    assert [(type(value), value) for value in found] == [(type(value), value) for _, value in given]
    assert list(db.keys(where="a3 = ? AND a0 IN (?, ?)", params=[noon, None, 3])) == [str(key)]
    assert db.search(key=key)[0].attributes == db[key].attributes
    assert len({*db.records()}) == len(db)
    with pytest.raises(TypeError, match="size: an attribute is"):
        db.set_attributes(key, {"size": {"a": 1}})
    with pytest.raises(TypeError, match="TRUE"):
        db.remove_where(None)


def test_filters_reach_every_call(tmp_path, rows):
    with quipdb.open(tmp_path / "db", features="colour") as db:
        db.import_descriptors(rows, attributes=pd.DataFrame({"n": range(len(rows))}))
        passing = {"where": "n % 7 = :rest", "params": {"rest": 3}, "among": range(100)}
        expected = sorted(str(n) for n in range(3, 100, 7))
        assert list(db.keys(**passing)) == db.export_descriptors(**passing)[0] == expected
        nearest = [match.key for match in db.search(key=5, k=len(rows)) if match.key in expected]
        assert db.search_many(keys=[5], k=4, offset=2, **passing).keys.tolist() == [nearest[2:6]]
        assert db.count(among=[]) == 0
        with contextlib.suppress(RuntimeError), db.transaction():
            assert db.remove_where("n < ?", [10]) == 10
            assert 3 not in db
            raise RuntimeError
        assert db.set_where("n < 10", {"small": True}, among=[3, 11]) == 1 == db.count(where="small")


def test_insert_many_goes_on_past_bad_pictures_and_keeps_what_is_not_given(tmp_path):
    fish = (SAMPLES / "fish.jpg").read_bytes()
    images = [{"bytes": fish, "path": "x"}, {"bytes": None, "path": str(SAMPLES / "city.jpg")}, None]
    table = pa.table({"id": [1, 2, 3], "image": images, "label": ["a", None, "c"]})
    with quipdb.open(tmp_path / "db", features=["colour", quipdb.Feature("own", 1, (0, 0))]) as db:
        db.import_descriptors([[200]], [1], feature="own", attributes=[{"old": 1}])
        tally = db.insert_many(table["id"], table["image"], attributes=table.select(["label"]))
        assert (tally.added, tally.updated, tally.failed) == (1, 1, 1)
        assert tally.problems[0].startswith("3: ")
        assert db[1].attributes == {"bytes": len(fish), "format": "jpeg", "label": "a", "old": 1}
        assert db.search(key=1, by="own").passed_over == {"unread": 0, "lacking": {"own": 1}}

        def source():
            yield from [(4, b"junk"), (5, tmp_path / "missing.jpg"), (6, Image.open(io.BytesIO(fish[:2000])))]
            yield {"key": 7, "picture": fish, "value": b"v"}
            raise OSError("the source broke")

        with pytest.raises(OSError, match="broke"):
            db.insert_many(source())
        assert [(record.key, record.value) for record in db.records()][2:] == [("7", b"v")]
        with pytest.raises(ValueError, match="lengths"):
            db.insert_many([8, 9], [fish])
        with pytest.raises(ValueError, match="lengths"):
            db.insert_many([8, 9], [fish, fish], attributes={"label": ["a"]})
        assert 8 not in db
        tally = db.insert_many([8, 9, 10], [fish] * 3, attributes={"label": ["a", 1, "c"]})
        assert tally.added == 2
        assert tally.problems[0].startswith("9: the attribute label")
        assert set(quipdb.table(db.duplicates())["bytes"]) == {len(fish)}


def test_tables_survive_parquet(db, photos, tmp_path):
    db.insert(b"caf\xe9", photos / "sunset.jpg", value=b"\xff", attributes={"distance": "far", "tags": ["a"]})
    groups, batch = db.duplicates(), db.search_many(keys=list(db), k=2, sub_image=True)
    pairs = sum(len(group.copies) + len(group.versions) for group in groups)
    for results, count in [
        (db.records(), 13),
        (batch, 26),
        (groups, pairs),
        (db.search(key=b"caf\xe9", among=[]), 0),
    ]:
        columns = quipdb.table(results)
        pd.DataFrame(columns).to_parquet(tmp_path / "table.parquet")
        read = pd.read_parquet(tmp_path / "table.parquet")
        assert (len(read), read["key"].tolist()) == (count, columns["key"])
    columns = quipdb.table(db.search(key=b"caf\xe9", among=[b"caf\xe9"]))
    assert (columns["distance"], columns["attributes.distance"], columns["box_width"]) == ([0], ["far"], [1])


def test_an_open_database_follows_another_ones_alteration(db, photos):
    with quipdb.open(db.path) as other:
        assert other.alter(add_feature="texture", levels=4) == (12, 0, 0)
    db.insert("late", photos / "fish.jpg")
    assert db.descriptor("late", "texture").shape == (85, 8)
    assert db.schema.levels == 4
    with pytest.raises(ValueError, match="1 record"):
        db.alter(drop_feature="texture")


def _shop(path):
    manual = (SAMPLES.parent / "python.md").read_text()
    names = {"quipdb": quipdb}
    exec(re.search(r"from datetime import.*?(?=\nshop = )", manual, re.DOTALL)[0], names)
    return names["Shop"](path)


def _serve(path, seller):
    shop, names = _shop(path), ["city", "desert", "fish", "forest", "planet"]
    own = [
        name for name in names if not shop.upload(f"{seller}/{name}", SAMPLES / f"{name}.jpg", seller, "art")
    ]
    assert all(
        Path(match.key).parent.name != seller
        for name in own
        for match in shop.similar(f"{seller}/{name}", "2020-01-01")
    )
    shop.db.close()
    return len(own)


def test_the_manuals_service_runs_in_several_workers(tmp_path):
    sellers = ["ann", "bo", "o'brien"]
    with multiprocessing.get_context("spawn").Pool(3) as pool:
        counts = pool.starmap(_serve, [(tmp_path / "db", seller) for seller in sellers])
    shop = _shop(tmp_path / "db")
    assert sum(counts) == 5
    assert [shop.delete_seller(seller) for seller in sellers] == counts
    shop.db.close()

import json
import os
import shutil
import sys
from types import MappingProxyType

import pytest

# What `xxhsum -H2` prints for the two samples.
FISH, CITY = "09551ee5c1c30c16146f0e8f8519fe11", "54dc248ef26e193fab76a3163b9556a2"


@pytest.fixture
def group(db, photos):
    shutil.copy(photos / "fish.jpg", photos / "copy.jpg")
    db.add(photos)
    copies = [{"key": str(photos / "copy.jpg"), "digest": FISH}]
    return {"keep": str(photos / "fish.jpg"), "digest": FISH, "copies": copies}


def test_groups_are_cleaned_and_put_back(db, photos, group, tmp_path):
    copy = photos / "copy.jpg"
    db.set_value(copy, b"liked")
    [file] = db.clean([MappingProxyType(group)], tmp_path / "out", dry_run=True).files
    assert file.outcome == "would-move"
    assert copy.exists()

    group["not_copies"] = [{"key": photos / "city.jpg", "digest": CITY}]
    report = db.clean([group], tmp_path / "out")
    assert report == ([file._replace(outcome="moved")], 1)
    assert copy not in db
    assert not copy.exists()
    assert db[photos / "fish.jpg"].value == b"liked"

    assert [file.outcome for file in db.undo_clean().files] == ["restored"]
    assert copy.exists()
    assert db[copy].value == b"liked"
    assert db[photos / "fish.jpg"].value is None


def test_a_file_that_stays_is_reported_and_logged(db, photos, group, tmp_path, caplog):
    (tmp_path / "plan").write_text(json.dumps(group), encoding="utf-16")
    (photos / "fish.jpg").unlink()
    [file] = db.clean(tmp_path / "plan", tmp_path / "out").stayed
    assert file.key == str(photos / "copy.jpg")
    assert "keeper" in file.why
    assert file.why in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems want names to be text")
def test_a_name_need_not_be_text(db, photos, group, tmp_path):
    odd = str((photos / "copy.jpg").rename(photos / os.fsdecode(b"caf\xe9.jpg")))
    db.add(photos)
    group["copies"][0]["key"] = odd
    assert [file[:2] for file in db.clean(group, tmp_path / "out").files] == [(odd, "moved")]


def test_bad_input_moves_nothing(db, photos, group, tmp_path):
    with pytest.raises(ValueError, match="line 2"):
        db.clean([group, {"copies": []}], tmp_path / "out")
    with pytest.raises(ValueError, match="indexed"):
        db.clean([group], photos / "out")
    with pytest.raises(TypeError, match="not int"):
        db.clean([group, 7], tmp_path / "out")
    with pytest.raises(FileNotFoundError):
        db.clean(tmp_path / "missing", tmp_path / "out")
    assert (photos / "copy.jpg").exists()


def test_what_duplicates_returns_is_a_plan(db, photos, tmp_path):
    [file] = db.clean(db.duplicates(), tmp_path / "out").files
    assert (file.key, file.outcome) == (str(photos / "sunset-small.jpg"), "moved")
    assert (photos / "lighthouse-mirrored.jpg").exists()

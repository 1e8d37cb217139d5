import errno
import os
import shutil
import threading

import numpy as np
import pytest
import quipdb

GREY = np.full((4, 4, 3), 90, np.uint8)


def test_a_database_is_a_container_of_its_keys(db, photos, monkeypatch):
    files = sorted(map(str, photos.iterdir()))
    assert (len(db), list(db)) == (len(files), files)
    monkeypatch.chdir(photos)
    for spelling in [photos / "fish.jpg", "fish.jpg", b"./fish.jpg", "../photos/fish.jpg"]:
        assert db[spelling].key == str(photos / "fish.jpg")
    assert db["fish.jpg"].is_file
    assert "" not in db
    del db["fish.jpg"]
    assert "fish.jpg" not in db
    assert db.get("fish.jpg") is None
    assert len(quipdb.open(db.path, readonly=True)) == len(files) - 1
    assert (photos / "fish.jpg").exists()
    with pytest.raises(KeyError):
        del db["fish.jpg"]
    with pytest.raises(KeyError):
        db["fish.jpg"]
    with pytest.raises(TypeError, match="not float"):
        db[3.5]


def test_add_counts_and_reports(db, photos, caplog):
    (photos / "broken.jpg").write_bytes(b"\xff\xd8\xff nothing more")
    (photos / "fish.jpg").rename(photos / "trout.jpg")
    (photos / "city.jpg").unlink()
    shutil.copy(photos / "planet.jpg", photos / "left-out.jpg")
    stages = []
    tally = db.add([photos], prune=True, exclude="left-*", progress=lambda stage, *_: stages.append(stage))
    assert tally == quipdb.Tally(moved=1, unchanged=10, removed=1, failed=1)
    assert ["broken.jpg" in line for line in tally.problems] == [True]
    assert caplog.messages == tally.problems
    assert list(db.failures()) == [str(photos / "broken.jpg")]
    assert stages


def test_progress_draws_a_bar_on_standard_error(tmp_path, photos, capsys):
    with quipdb.open(tmp_path / "new") as db:
        assert db.add(photos, progress=True).added == 12
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "reading" in printed.err or "scanning" in printed.err


@pytest.mark.parametrize("key", ["caf\udce9", "$'a\\n'", "a\0b", "日本/語"])
def test_any_key_comes_back_as_it_went_in(db, key):
    db.insert(key, GREY, value=b"\0\xff")
    assert db[key] == (key, 4, 4, b"\0\xff", False, {})
    assert list(db.keys(key)) == [key]
    assert db.search(key=key, k=1)[0].key == key
    del db[key]
    assert len(db) == 12


def test_a_file_name_need_not_be_utf8(db, photos):
    odd = photos / os.fsdecode(b"caf\xe9.jpg")
    odd.write_bytes(quipdb.thumbnail(GREY))
    db.add(odd)
    assert db.search(odd)[0].key == str(odd)


def test_iteration_crosses_pages_and_ignores_later_changes(tmp_path):
    with quipdb.open(tmp_path / "db", features="mean") as db:
        db.import_descriptors(np.zeros((9000, 21, 3), np.uint8))
        keys, records = iter(db), db.records()
        del db["8999"]
        assert list(keys) == [record.key for record in records] == sorted(map(str, range(9000)))


def test_a_batch_commits_once_and_keeps_what_came_before_an_exception(db):
    def fill():
        with db.batch():
            db.insert("a", GREY)
            db.insert("b", GREY)
            del db["b"]
            assert "a" not in quipdb.open(db.path, readonly=True)
            raise LookupError

    with pytest.raises(LookupError):
        fill()
    assert ("a" in db, "b" in db) == (True, False)


def test_a_batch_does_not_delay_the_commits_of_other_threads(db):
    with db.batch():
        other = threading.Thread(target=db.insert, args=("a", GREY))
        other.start()
        other.join()
        assert "a" in db


def test_values_renames_and_prefixes(db, photos):
    with db.batch():
        for key in ["set1/a", "set1/b", "set10/a"]:
            db.insert(key, GREY)
        assert db.rename_prefix("set1", "set2") == 2
    db.rename("set2/a", "set2/c")
    db.set_value("set2/c", b"mine")
    assert [(record.key, record.value) for record in db.records("set2")] == [
        ("set2/b", None),
        ("set2/c", b"mine"),
    ]
    with pytest.raises(ValueError, match="another record"):
        db.rename("set2/b", "set2/c")
    assert db.remove_prefix(photos) == 12
    assert list(db) == ["set10/a", "set2/b", "set2/c"]


def test_a_snapshot_stays_until_it_is_refreshed(db):
    snapshot = db.snapshot()
    db.insert("a", GREY)
    assert "a" not in snapshot
    assert (snapshot.refresh(), snapshot.refresh(), "a" in snapshot) == (True, False, True)


def test_merge_compact_and_stats(db, tmp_path, photos):
    with quipdb.open(tmp_path / "other") as other:
        assert other.merge(db.path).added == 12
        assert other.merge(db).unchanged == 12
        del other[photos / "fish.jpg"]
        other.compact()
        assert (other.stats()["images"], other.stats()["removed"]) == (11, 0)


def test_the_lines_of_a_node_hold_every_image(numbered):
    assert sum(line["images"] for line in numbered.lines("012")) == len(numbered)


def test_watch_follows_a_folder_until_it_is_stopped(db, photos):
    stop, deadline = threading.Event(), threading.Timer(60, db.close)

    def on_commit(tally):
        if tally.added:
            stop.set()
        else:
            (photos / "new.jpg").write_bytes(quipdb.thumbnail(GREY))

    deadline.start()
    tally = db.watch(photos, on_commit=on_commit, stop=stop)
    deadline.cancel()
    assert (tally.added, photos / "new.jpg" in db) == (1, True)


def test_closing_ends_a_watch_and_frees_the_lock(db, photos):
    scanned = threading.Event()
    watcher = threading.Thread(target=lambda: db.watch(photos, on_commit=lambda _: scanned.set()))
    watcher.start()
    assert scanned.wait(60)
    db.close()
    watcher.join(60)
    quipdb.open(db.path).close()


def test_errors_are_fitting_exceptions(db, tmp_path, photos):
    with pytest.raises(ValueError, match="time-out"):
        quipdb.open(db.path, timeout=-1)
    for settings in [{"readonly": True}, {"create": False}]:
        with pytest.raises(FileNotFoundError):
            quipdb.open(tmp_path / "missing", **settings)
    with pytest.raises(quipdb.NotADatabaseError):
        quipdb.open(photos)
    with pytest.raises(FileNotFoundError) as caught:
        db.add(tmp_path / "missing")
    assert (caught.value.errno, caught.value.filename) == (errno.ENOENT, str(tmp_path / "missing"))
    with pytest.raises(TypeError, match="prun"):
        db.add(photos, prun=True)
    with pytest.raises(ValueError, match="2 to 5 levels"):
        quipdb.open(tmp_path / "deep", levels=6)
    db.close()
    db.close()
    with pytest.raises(ValueError, match="closed"):
        len(db)
    with pytest.raises(ValueError, match="schema"):
        quipdb.open(db.path, levels=4)


def flip(file, start, stop):
    content = bytearray(file.read_bytes())
    content[start:stop] = bytes(byte ^ 1 for byte in content[start:stop])
    file.write_bytes(content)


def test_damage_is_raised_verified_and_salvaged(numbered, tmp_path):
    path = shutil.copytree(numbered.path, tmp_path / "copy")
    assert quipdb.verify(path) == []
    segment = max((path / "segments").iterdir(), key=lambda file: file.stat().st_size)
    flip(segment, 200_000, 200_001)
    assert [fault.file for fault in quipdb.verify(path)] == [str(segment)]
    with pytest.raises(quipdb.DamagedError, match=segment.name):
        quipdb.open(path, readonly=True).export_descriptors()
    saved, lost, faults = quipdb.salvage(path, tmp_path / "new")
    assert (saved + lost, lost > 0, len(faults)) == (2000, True, 1)
    assert len(quipdb.open(tmp_path / "new", readonly=True)) == saved


def test_the_librarys_warnings_reach_logging(numbered, tmp_path, caplog):
    path = shutil.copytree(numbered.path, tmp_path / "copy")
    [lines] = path.glob("lines-*")
    flip(lines, -64, None)
    assert quipdb.open(path, readonly=True).search(key="7") == numbered.search(key="7")
    assert any(lines.name in message for message in caplog.messages)

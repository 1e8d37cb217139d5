"""Threads, worker processes, Ctrl-C and kills."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import quipdb

GREY = np.full((4, 4, 3), 90, np.uint8)
forks = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def answers(snapshot):
    return snapshot.search(key="3"), list(snapshot.search_many(keys=["4", "5"]))


@forks
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_snapshot_works_in_worker_processes(numbered, method):
    # First, so that a fork inherits whatever threads a batch leaves behind.
    expected = answers(numbered)
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as workers:
        assert list(workers.map(answers, [numbered] * 3, timeout=120)) == [expected] * 3


def test_a_pickle_does_not_depend_on_the_working_folder(numbered, monkeypatch):
    monkeypatch.chdir(numbered.path.parent)
    snapshot = quipdb.open(numbered.path.name, readonly=True)
    monkeypatch.chdir("/")
    assert len(pickle.loads(pickle.dumps(snapshot))) == 2000


def test_a_writer_cannot_be_pickled(db):
    with pytest.raises(TypeError, match="snapshot"):
        pickle.dumps(db)


@forks
def test_a_forked_process_can_read_and_must_open_the_database_again_to_write(db):
    def child():
        assert len(db) == 12
        with pytest.raises(quipdb.LockedError):
            db.insert("a", GREY)
        db.close()
        quipdb.open(db.path).insert("a", GREY)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    db.rename("a", "b")


def test_a_search_releases_the_gil(db, photos):
    # With so long an interval, the other thread runs only if this one lets go by itself.
    interval, go, ran = sys.getswitchinterval(), threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(db.search(photos / "city.jpg") and ran for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_of_many_threads_that_bring_one_picture_one_inserts_it(tmp_path, photos):
    with quipdb.open(tmp_path / "uploads") as db, ThreadPoolExecutor(4) as threads:
        copies = list(threads.map(lambda key: db.insert_unless_copy(key, photos / "city.jpg"), "abcdefgh"))
        assert (copies.count(None), len(db)) == (1, 1)


def test_ctrl_c_stops_add_and_keeps_what_was_done(tmp_path, photos):
    for number in range(1000):
        (photos / f"{number}.jpg").write_bytes((photos / "fish.jpg").read_bytes() + b"%d" % number)
    seen = []

    def progress(stage, done, total):
        if stage == "reading" and done and not seen:
            seen.append(done)
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), quipdb.open(tmp_path / "new") as db:
        db.add(photos, progress=progress, threads=1)
    with quipdb.open(tmp_path / "new") as db:
        kept = len(db)
        assert seen[0] <= kept < 1012
        assert db.add(photos) == quipdb.Tally(added=1012 - kept, unchanged=kept)


def test_ctrl_c_stops_a_batch_that_would_take_many_minutes():
    program = """
import os, signal, sys, tempfile, threading, numpy, quipdb
rows = numpy.random.default_rng(0).integers(0, 256, (50_000, 21, 9), numpy.uint8)
with tempfile.TemporaryDirectory() as folder, quipdb.open(folder, features="colour") as db:
    db.import_descriptors(rows[:10_000])
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    db.search_many(descriptors=rows, metric="l2.5", rotate=True, mirror=True, plan="scan")
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, "in search_many" in ended.stderr) == (-signal.SIGINT, True)


def test_ctrl_c_stops_an_import_between_commits(tmp_path, rows):
    many = np.broadcast_to(rows[0], (5_000_000, 21, 9))
    with quipdb.open(tmp_path / "db", features="colour") as db:

        def interrupt():
            while not len(db):
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            db.import_descriptors(many)
        assert 0 < len(db) < len(many)
        assert np.array_equal(db.descriptor(str(len(db) - 1)), rows[0])


def test_what_a_call_did_survives_a_kill(tmp_path):
    program = """
import os, signal, sys, numpy, quipdb
db = quipdb.open(sys.argv[1])
db.insert("a", numpy.zeros((2, 2)))
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "db"]).returncode == -signal.SIGKILL
    assert list(quipdb.open(tmp_path / "db")) == ["a"]

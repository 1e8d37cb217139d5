"""Transactions, and several writers."""

import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import quipdb

GREY = np.full((4, 4, 3), 90, np.uint8)


def in_a_thread(call):
    results = []
    thread = threading.Thread(target=lambda: results.append(call()))
    thread.start()
    thread.join()
    return results[0]


def test_a_transaction_reads_its_own_writes_and_nothing_else_publishes_them(db, photos):
    with db.transaction():
        db.insert("new/a", GREY, value=b"1")
        db.set_value("new/a", db["new/a"].value + b"2")
        assert db.rename_prefix("new", "old") == 1
        del db[photos / "city.jpg"]
        assert db["old/a"].value == b"12"
        assert photos / "city.jpg" not in db
        assert db.descriptor("old/a").shape == (21, 9)
        in_a_thread(lambda: db.insert("theirs", GREY))
        assert in_a_thread(lambda: ("old/a" in db, photos / "city.jpg" in db)) == (False, True)
    assert db["old/a"].value == b"12"
    assert "theirs" in db
    assert len(db) == 13


def test_an_exception_rolls_a_transaction_back_but_not_a_batch(db):
    for block, kept in [(db.transaction, False), (db.batch, True)]:
        with suppress(ZeroDivisionError), block():
            db.insert("a", GREY)
            raise ZeroDivisionError
        assert ("a" in db) == kept


def test_calls_that_commit_by_themselves_are_refused_in_a_transaction(db, photos):
    for call in [lambda: db.add(photos), db.compact, db.transaction().__enter__]:
        with db.transaction(), pytest.raises(ValueError, match="cannot be part of a transaction"):
            call()


def test_a_transaction_whose_reads_have_changed_conflicts(db):
    db.insert("a", GREY)

    def copy_value(other):
        with db.transaction():
            db.insert("b", GREY, value=db["a"].value)
            other.set_value("a", b"new")

    with quipdb.open(db.path) as other, pytest.raises(quipdb.ConflictError, match="changed a;"):
        copy_value(other)
    assert "b" not in db


def test_another_task_is_no_part_of_a_transaction(db):
    async def roll_back():
        with suppress(ZeroDivisionError), db.transaction():
            db.insert("mine", GREY)
            await asyncio.sleep(0.01)
            raise ZeroDivisionError

    async def insert():
        db.insert("theirs", GREY)

    async def both():
        await asyncio.gather(roll_back(), insert())

    asyncio.run(both())
    assert "theirs" in db
    assert "mine" not in db


@pytest.mark.skipif(os.name == "nt", reason="it takes the lock with flock")
def test_a_change_that_timed_out_is_not_made_later(db, photos):
    import fcntl

    def batch():
        with hasty.batch():
            hasty.insert("a", GREY)

    (photos / "new.jpg").write_bytes((photos / "city.jpg").read_bytes())
    with quipdb.open(db.path, timeout=0.05) as hasty:
        with (db.path / "LOCK").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            for change in [lambda: hasty.insert("a", GREY), batch, lambda: hasty.add(photos)]:
                with pytest.raises(quipdb.LockedError):
                    change()
        hasty.insert("b", GREY)
    assert "b" in db
    assert len(db) == 13


def upload(path, worker, files):
    with quipdb.open(path) as db:
        return sum(db.insert_unless_copy(f"{worker}/{file.name}", file) is None for file in files)


def test_workers_that_upload_the_same_pictures_store_each_once(tmp_path, photos):
    files = sorted(photos.glob("*.jpg"))
    alone = upload(tmp_path / "alone", 0, files)
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as workers:
        counts = workers.map(upload, [tmp_path / "db"] * 3, range(3), [files] * 3, timeout=120)
        assert sum(counts) == alone == len(quipdb.open(tmp_path / "db", readonly=True))


MOVER = """
import sys, quipdb
db = quipdb.open(sys.argv[1])
while True:
    try:
        with db.transaction():
            count = int(db["a"].value) + 1
            for key in "ab":
                db.set_value(key, b"%d" % count)
        print(count, flush=True)
    except quipdb.ConflictError:
        pass
"""


@pytest.mark.skipif(os.name == "nt", reason="it sends SIGKILL")
def test_killed_writers_leave_whole_transactions_and_block_nobody(db):
    for key in "ab":
        db.insert(key, GREY, value=b"0")
    for _ in range(3):
        command = [sys.executable, "-c", MOVER, db.path]
        movers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
        counts = [int(mover.stdout.readline()) for mover in movers for _ in range(10)]
        for mover in movers:
            mover.send_signal(signal.SIGKILL)
            counts += map(int, mover.communicate()[0].split())
        assert len(set(counts)) == len(counts)
        assert db["a"].value == db["b"].value
        assert int(db["a"].value) >= max(counts)
    quipdb.open(db.path, timeout=0).insert("c", GREY)
    assert quipdb.verify(db.path) == []

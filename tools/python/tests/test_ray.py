"""Ingest on a cluster of two workers, which stays on loopback."""

import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import numpy as np
import pytest
import quipdb

DOCS = Path(__file__).resolve().parents[3] / "docs"


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        # Without this file, Ray asks the clouds' metadata servers where it runs, even with reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        patch.setenv("HOME", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Whatever its name says, this is what keeps Ray from seeking an outward address on any system.
        # It is read when Ray is imported.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        import quipdb.ray
        import ray

        assert ray.util.get_node_ip_address() == "127.0.0.1"
        ray.init(
            "local",
            num_cpus=2,
            num_gpus=0,
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=100 << 20,
            _node_ip_address="127.0.0.1",
            _temp_dir=home,
        )
        yield quipdb.ray
        ray.shutdown()


@pytest.fixture
def messy(photos):
    (photos / "broken.jpg").write_bytes(b"\xff\xd8\xff nothing more")
    (photos / "notes.txt").write_text("no picture")
    (photos / "fish.jpg").rename(photos / "no extension")
    for folder in [".hidden", "@eaDir", "drafts"]:
        (photos / folder).mkdir()
        shutil.copy(photos / "city.jpg", photos / folder)
    return photos


def assert_equal(db, local, key=str):
    assert [record[:3] for record in db.records()] == [(key(one.key), *one[1:3]) for one in local.records()]
    for feature in local.schema.features:
        assert np.array_equal(db.export_descriptors(feature)[1], local.export_descriptors(feature)[1])


def test_folders_give_what_a_local_add_does(cluster, tmp_path, messy):
    shutil.copy(messy / "planet.jpg", messy / os.fsdecode(b"caf\xe9.jpg"))
    with quipdb.open(tmp_path / "ray", levels=4) as db, quipdb.open(tmp_path / "local", levels=4) as local:
        tally = cluster.add(db, messy, batch_size=4, exclude="drafts")
        assert tally == local.add(messy, exclude="drafts") == quipdb.Tally(added=13, failed=1)
        assert ["broken.jpg" in line for line in tally.problems] == [True]
        assert_equal(db, local)
        assert db.failures() == local.failures()
        for again in [cluster.add, quipdb.Database.add]:
            assert again(db, messy, exclude="drafts") == quipdb.Tally(unchanged=13)


def test_a_worker_that_is_killed_midway_loses_nothing(cluster, tmp_path, photos, monkeypatch):
    from quipdb.ray import _files

    killed = tmp_path / "killed"

    def read_or_die(recipe, paths):
        # This runs on a worker, whose own module is not patched.
        outcomes = _files._read(recipe, paths)
        if any(path.endswith(b"/mountains.jpg") for path in paths) and not killed.exists():
            killed.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return outcomes

    monkeypatch.setattr(_files, "_read", read_or_die)
    with quipdb.open(tmp_path / "ray") as db, quipdb.open(tmp_path / "local") as local:
        assert cluster.add(db, photos, batch_size=2) == local.add(photos)
        assert int(killed.read_text()) != os.getpid()
        assert_equal(db, local)


def test_objects_are_keyed_by_uri_and_followed_as_they_change(cluster, tmp_path, messy):
    from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

    store = SubTreeFileSystem(str(messy.parent), LocalFileSystem())

    def add(**settings):
        return cluster.add(db, "store://photos/", filesystem=store, exclude="drafts", **settings)

    with quipdb.open(tmp_path / "ray") as db, quipdb.open(tmp_path / "local") as local:
        assert add() == local.add(messy, exclude="drafts")
        assert_equal(db, local, lambda path: path.replace(f"{messy.parent}/", "store://"))
        assert len(db.duplicates("store://photos")) == 2
        db.set_value("store://photos/forest.jpg", b"mine")
        shutil.copy(messy / "desert.jpg", messy / "city.jpg")
        os.utime(messy / "sunset.jpg", (1, 1))
        (messy / "planet.jpg").unlink()
        (messy / "broken.jpg").unlink()
        assert add(prune=True) == quipdb.Tally(updated=1, unchanged=10, removed=1)
        assert np.array_equal(
            db.descriptor("store://photos/city.jpg"), local.descriptor(messy / "desert.jpg")
        )
        assert db["store://photos/forest.jpg"].value == b"mine"


def test_a_second_run_over_objects_starts_no_task(cluster, tmp_path, photos, monkeypatch):
    photos = photos.rename(photos.with_name("my photos"))
    with quipdb.open(tmp_path / "ray") as db:
        assert cluster.add(db, photos.as_uri()).added == 12
        assert f"file://{photos}/city.jpg" in db
        monkeypatch.delattr(cluster, "_outcomes")
        assert cluster.add(db, photos.as_uri()) == quipdb.Tally(unchanged=12)
        with pytest.raises(FileNotFoundError):
            cluster.add(db, (photos / "missing").as_uri())


def test_the_examples_of_the_manual_run(cluster, tmp_path, monkeypatch):
    # Here because the last of them needs the cluster.
    (tmp_path / "docs").symlink_to(DOCS)
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert names["cluster_db"].path == tmp_path / "cluster.db"
    names["db"].close()

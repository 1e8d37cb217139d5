"""What the benchmark scripts share: the data sets, the built programs, and timing."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("QUIPDB_DATA", ROOT.parent / "shared" / "data"))
MILLION = 1_000_000


def descriptors(name: str) -> NDArray[np.uint8]:
    """The rows of `base` or `queries`."""
    rows: NDArray[np.uint8] = np.load(DATA / "descriptors" / f"{name}.npy")
    return rows


def write_set(path: Path, count: int) -> NDArray[np.uint8]:
    """Saves `base` under each of 8 views, then again for each order of the channels, cut at `count` rows."""
    base = descriptors("base")
    rows: NDArray[np.uint8] = np.lib.format.open_memmap(path, "w+", np.uint8, (count, 21, 9))
    channels = list(permutations(range(3)))
    for turn, first in enumerate(range(0, count, len(base))):
        moved = [([0, 2, 1, 3][quadrant] if turn & 4 else quadrant) ^ (turn & 3) for quadrant in range(4)]
        nodes = [
            0,
            *(1 + outer for outer in moved),
            *(5 + 4 * outer + inner for outer in moved for inner in moved),
        ]
        dims = [3 * moment + channel for moment in range(3) for channel in channels[turn // 8]]
        rows[first : first + len(base)] = base[: count - first][:, nodes][:, :, dims]
    return rows


@cache
def programs() -> dict[str, str]:
    """The release builds of the command and the Rust benchmarks, by name."""
    build = ["cargo", "build", "--release", "--bins", "--bench=*", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, output(build).splitlines())
    built = (message for message in messages if message.get("executable"))
    return {
        m["target"]["name"]: m["executable"]
        for m in built
        if "bench" in m["target"]["kind"] or not m["profile"]["test"]
    }


def output(command: Sequence[object], **options: Any) -> str:
    """Runs a command that must succeed, from the project's root."""
    done = subprocess.run(
        [str(word) for word in command], cwd=ROOT, check=True, stdout=subprocess.PIPE, **options
    )
    return str(done.stdout.decode())


def quipdb(database: Path, *arguments: object, **options: Any) -> str:
    """Runs the command on a database."""
    return output([programs()["quipdb"], "--db", database, *arguments], **options)


def rust_bench(name: str, *arguments: object, database: Path | None = None) -> list[dict[str, Any]]:
    """The lines of JSON that a Rust benchmark prints."""
    environment = os.environ | ({"QUIPDB_DB": str(database)} if database else {})
    return [json.loads(line) for line in output([programs()[name], *arguments], env=environment).splitlines()]


def seconds(job: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time of a job."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def one_core() -> None:
    """Keeps a child process on one core, whatever threads it starts."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

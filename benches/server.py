"""`quipdb serve` on loopback: each kind of query, the cost of HTTP, and searches during an ingest.

Prints JSON. The overhead is the round trip that this client sees, less the time that the library took.
"""

import argparse
import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from common import DATA, output, programs

SECONDS_PER_KIND = 3
IDLE_SECONDS = 15
# Between searches the ingest gets every core, so each search has to win one back.
PAUSE_SECONDS = 0.002
STORED = {
    "10 nearest": "",
    "within 0.02": "within=0.02",
    "region": "region=000,001,03",
    "region, anywhere": "region=000,001&translate",
    "turns and mirrors": "rotate&mirror",
    "sub-image": "sub-image",
}
UPLOADED = {"upload": "", "upload, crop": "crop", "upload, copies": "copies"}
DURING_INGEST = ["10 nearest", "within 0.02"]


class Client:
    """One kept-alive connection. `http.client` would itself cost more than the server does."""

    def __init__(self, url: str) -> None:
        address = urlsplit(url)
        self.socket = socket.create_connection((address.hostname, address.port or 80))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")
        self.headers = f"Host: {address.netloc}\r\nAuthorization: Bearer {address.query.split('=')[1]}\r\n"

    def ask(self, target: str, body: bytes = b"") -> tuple[Any, float]:
        """The answer, and the seconds from the first byte sent to the last received."""
        line = f"{'POST' if body else 'GET'} /api/{target} HTTP/1.1\r\n"
        request = f"{line}{self.headers}Content-Length: {len(body)}\r\n\r\n".encode() + body
        start = time.perf_counter()
        self.socket.sendall(request)
        status, length = self.reader.readline(), 0
        while header := self.reader.readline().strip():
            if header.startswith(b"content-length:"):
                length = int(header.split()[1])
        answer = self.reader.read(length)
        elapsed = time.perf_counter() - start
        if status.split()[1:2] != [b"200"]:
            raise SystemExit(f"{target}: {status!r} {answer!r}")
        return json.loads(answer), elapsed


@contextmanager
def serving(command: list[str], *arguments: str) -> Iterator[Client]:
    """A server for as long as the block lasts."""
    with subprocess.Popen([*command, "serve", "--port", "0", *arguments], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield Client(server.stdout.readline().decode().strip())
        finally:
            server.kill()


def sample_keys(client: Client) -> list[str]:
    """A thousand keys from all over the database, quoted for an address."""
    keys: list[str] = []
    after: str | None = ""
    while after is not None:
        page, _ = client.ask(f"list?limit=10000&after={quote(after)}")
        keys += (record["key"] for record in page["records"])
        after = page["next"]
    return [quote(key) for key in random.Random(1).choices(keys, k=1000)]


def lasting(seconds: float) -> Callable[[], bool]:
    """A condition that holds for this long."""
    end = time.monotonic() + seconds
    return lambda: time.monotonic() < end


def milliseconds(times: list[float]) -> dict[str, float]:
    """The median and the 99th percentile."""
    worst = sorted(times)[int(0.99 * len(times))]
    return {"median_ms": round(1e3 * statistics.median(times), 3), "p99_ms": round(1e3 * worst, 3)}


def each_kind(client: Client, keys: list[str], photos: list[Path]) -> dict[str, Any]:
    """The round trip and the overhead of each kind of query."""
    colours = random.Random(2)
    paints = [",".join(f"{node}={colours.randbytes(3).hex()}" for node in ("000", "03")) for _ in keys]
    pictures = [photo.read_bytes() for photo in photos[:200]]
    kinds = {name: [(f"key={key}&{rest}", b"") for key in keys] for name, rest in STORED.items()}
    kinds["paint"] = [(f"paint={paint}", b"") for paint in paints]
    kinds |= {name: [(rest, picture) for picture in pictures] for name, rest in UPLOADED.items()}
    figures = {}
    for name, queries in kinds.items():
        # The first use of each page of the database checks its CRC.
        client.ask(f"search?{queries[-1][0]}", queries[-1][1])
        trips: list[float] = []
        overheads, going = [], lasting(SECONDS_PER_KIND)
        for settings, body in cycle(queries):
            answer, elapsed = client.ask(f"search?{settings}", body)
            trips.append(elapsed)
            overheads.append(elapsed - answer["seconds"])
            if not going():
                break
        figures[name] = {"searches": len(trips), **milliseconds(trips), "overhead": milliseconds(overheads)}
    return figures


def search_while(client: Client, keys: list[str], going: Callable[[], bool]) -> dict[str, dict[str, float]]:
    """The round trips of a steady stream of searches."""
    trips: dict[str, list[float]] = {name: [] for name in DURING_INGEST}
    for key in cycle(keys):
        for name, times in trips.items():
            time.sleep(PAUSE_SECONDS)
            times.append(client.ask(f"search?key={key}&{STORED[name]}")[1])
        if not going():
            break
    return {name: {"searches": len(times), **milliseconds(times)} for name, times in trips.items()}


def beside_ingest(client: Client, keys: list[str], start: Callable[[], object], files: int) -> dict[str, Any]:
    """Searches at rest, and then from the start of an ingest until its last file is committed."""
    search_while(client, keys, lasting(2))
    idle = search_while(client, keys, lasting(IDLE_SECONDS))
    images, began, patient = client.ask("status")[0]["images"], time.monotonic(), lasting(1800)
    start()
    busy = search_while(
        client, keys, lambda: patient() and client.ask("status")[0]["images"] < images + files
    )
    if not patient():
        raise SystemExit("the ingest did not finish")
    ratios = {name: round(busy[name]["p99_ms"] / idle[name]["p99_ms"], 2) for name in DURING_INGEST}
    rate = round(files / (time.monotonic() - began))
    return {"idle": idle, "ingesting": busy, "p99_ratio": ratios, "files_per_second": rate}


def main() -> None:
    """Works on copies of the database, which stays as it is."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="a database folder, such as one of the million set")
    parser.add_argument("--files", type=int, default=30_000, help="how many photos each ingest adds")
    parser.add_argument("--command", help="the quipdb program [default: a fresh release build]")
    arguments = parser.parse_args()
    photos = sorted((DATA / "photos").rglob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        database, staged, watched = (Path(scratch, name) for name in ("db", "staged", "watched"))
        command = [arguments.command or programs()["quipdb"], "--db", str(database)]
        staged.mkdir()
        watched.mkdir()
        for number, photo in zip(range(arguments.files), cycle(photos)):
            # Bytes past a JPEG's end make each file distinct.
            (staged / f"{number}.jpg").write_bytes(photo.read_bytes() + b"%d" % number)

        shutil.copytree(arguments.database, database)
        os.sync()
        with serving(command, "--watch", str(watched)) as client:
            keys = sample_keys(client)
            figures = {"images": client.ask("status")[0]["images"], "kinds": each_kind(client, keys, photos)}
            figures["watch"] = beside_ingest(
                client, keys, lambda: staged.rename(watched / "new"), arguments.files
            )

        shutil.rmtree(database)
        shutil.copytree(arguments.database, database)
        os.sync()
        with serving(command) as client, ThreadPoolExecutor() as other:
            add = partial(other.submit, output, [*command, "add", watched])
            figures["another process"] = beside_ingest(client, keys, add, arguments.files)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()

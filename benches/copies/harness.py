"""What the copy benchmarks share: their arguments, a folder to work in, and the command."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[2]
Json = dict[str, Any]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", nargs="?", type=Path, default=PROJECT / "../shared/data")
    parser.add_argument("--quipdb", type=Path, default=PROJECT / "target/release/quipdb", help="the command")
    parser.add_argument("--work", type=Path, help="keep the pictures here, and reuse them on the next run")
    parser.add_argument("--half", choices=["report", "tune"], default="report", help="which photos to use")
    return parser


@contextmanager
def workspace(args: argparse.Namespace, name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = (args.work or Path(temporary)).resolve() / f"{name}-{args.half}"
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


@dataclass
class Database:
    command: Path
    path: Path

    def run(self, *words: object) -> subprocess.CompletedProcess[str]:
        line = [str(word) for word in (self.command, "--db", self.path, "--json", *words)]
        done = subprocess.run(line, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(f"{' '.join(line)} failed: {done.stderr}")
        return done

    def results(self, *words: object) -> list[Json]:
        return [json.loads(line) for line in self.run(*words).stdout.splitlines()]


def members(group: Json) -> list[Json]:
    """A group's spare copies and its versions."""
    return [*group["copies"], *group["versions"]]


def report(**fields: object) -> None:
    """Prints one result as a line of JSON."""
    rounded = json.loads(json.dumps(fields), parse_float=lambda text: round(float(text), 4))
    print(json.dumps(rounded), flush=True)

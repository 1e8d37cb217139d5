"""Measures, and rewrites the figures of docs/benchmarks.md and the plots. Arguments choose sections.

With `--render`, the pages are written again from the last measurements, which stay in target/bench.
"""

import json
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filters
import headline
import plots
import scale
import stores
import tables
from common import MILLION, ROOT, output, programs, quipdb, rust_bench, write_set

PAGE = ROOT / "docs" / "benchmarks.md"
RESULTS = ROOT / "target" / "bench"
KIND_SETS = {
    "1,000": (1000, "colour"),
    "100,000": (100_000, "colour"),
    "a million": (MILLION, "colour"),
    "near-identical": (100_000, "near-identical"),
    "64 dimensions": (100_000, "external-64"),
    "4 levels": (100_000, "four-levels"),
}


def script(name: str, *arguments: object) -> str:
    """What another benchmark script prints."""
    return output([sys.executable, ROOT / "benches" / name, *arguments])


def on_million(name: str, folder: Path, *arguments: object) -> str:
    """Runs a script on a database of the million set."""
    write_set(folder / "set.npy", MILLION)
    quipdb(folder / "db", "import", folder / "set.npy")
    return script(name, folder / "db", *arguments)


def install() -> None:
    """Builds the package into the current environment."""
    build = ["-m", "maturin", "develop", "--release", "--manifest-path", "tools/python/Cargo.toml"]
    output([sys.executable, *build], env=os.environ | {"VIRTUAL_ENV": sys.prefix})


def peers(folder: Path) -> dict[str, Any]:
    """The same ingest in quipdb and other stores."""
    install()
    return stores.measure(folder)


def filtered(folder: Path) -> dict[str, Any]:
    """The same filters in quipdb and other stores."""
    install()
    return filters.measure(folder)


def squeezed(table: str) -> str:
    """A table without the spaces that line it up on a terminal."""
    return re.sub(" +", " ", table).strip()


def python(folder: Path) -> list[dict[str, Any]]:
    """The package beside the library."""
    install()
    return [json.loads(line) for line in on_million("python.py", folder, "--turns", 1).splitlines()]


def copies(folder: Path) -> list[dict[str, Any]]:
    """`QUIPDB_BENCH_WORK` keeps the pictures, which take many minutes to make."""
    programs()
    work = ["--work", os.environ.get("QUIPDB_BENCH_WORK", folder)]
    printed = script("copies/crops.py", *work, "--cases", "photos,million")
    printed += script("copies/mosaics.py", *work) + script("copies/lookalikes.py", *work)
    return [json.loads(line) for line in printed.splitlines()]


# For each section, what measures it in a scratch folder, and what turns that into Markdown.
SECTIONS: dict[str, tuple[Callable[[Path], Any], Callable[[Any], str]]] = {
    "headline": (headline.measure, tables.headline),
    "paper": (lambda _: rust_bench("paper"), plots.paper),
    "kinds": (lambda _: {name: rust_bench("search", *own) for name, own in KIND_SETS.items()}, tables.kinds),
    "filters": (filtered, filters.table),
    "scale": (scale.measure_all, tables.scale),
    "ingest": (lambda _: script("ingest.py", "--runs", 3), tables.verbatim),
    "copies": (copies, tables.copies),
    "growth": (lambda _: output([programs()["growth"]]), squeezed),
    "soak": (lambda _: output([programs()["soak"]]), squeezed),
    "stores": (peers, stores.table),
    "server": (lambda folder: json.loads(on_million("server.py", folder)), tables.server),
    "python": (python, tables.python),
}


def main() -> None:
    """Each section is written as soon as it is measured."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in [word for word in sys.argv[1:] if word != "--render"] or SECTIONS:
        (measure, render), saved = SECTIONS[name], RESULTS / f"{name}.json"
        if "--render" not in sys.argv:
            with tempfile.TemporaryDirectory() as scratch:
                saved.write_text(json.dumps(measure(Path(scratch))))
        opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        before, rest = PAGE.read_text(encoding="utf-8").split(opening)
        figures = render(json.loads(saved.read_text()))
        PAGE.write_text(f"{before}{opening}{figures}\n{closing}{rest.split(closing)[1]}", encoding="utf-8")
        print(figures, end="\n\n", flush=True)


if __name__ == "__main__":
    main()

"""The benchmarks' results as Markdown."""

from collections.abc import Iterable, Sequence
from typing import Any


def duration(seconds: float) -> str:
    """To two or three digits, in the unit that suits."""
    value, unit = next(
        ((seconds * per, unit) for per, unit in ((1, "s"), (1e3, "ms")) if seconds * per >= 1),
        (seconds * 1e6, "µs"),
    )
    return f"{value:.{1 if value < 10 else 0}f} {unit}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table."""
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def verbatim(text: str) -> str:
    """A script's own report."""
    return f"```text\n{text.strip()}\n```"


def headline(results: dict[str, Any]) -> str:
    """Each figure beside its peer and its target."""
    ours = {name: line["seconds"] for name, line in results["ours"].items()}

    def row(work: str, own: float, peer: str, theirs: float, target: float | None) -> list[str]:
        verdict = (
            "" if target is None else f"{target:.3g}x, {'met' if theirs / own >= target else '**missed**'}"
        )
        return [work, duration(own), f"{peer}: {duration(theirs)}", f"{theirs / own:.3g}x", verdict]

    rows = []
    for work, title, target in (("nearest", "10 nearest", 5), ("within", "Within 0.02", 100)):
        peers = sorted((times[work], name) for name, times in results["exact"].items() if work in times)
        rows += [
            row(title, ours[work], name, time, None if place else target)
            for place, (time, name) in enumerate(peers)
        ]
    ivf, hnsw, sizes = results["ivf"], results["hnsw"], results["bytes"]
    rows.append(
        row("10 nearest", ours["nearest"], f"IVF1024 at {ivf['recall']:.1%} recall", ivf["nearest"], 1)
    )
    peer = f"HNSW32 at {hnsw['recall']:.1%} recall, built in {duration(hnsw['build'])}"
    rows.append(row("10 nearest", ours["nearest"], peer, hnsw["nearest"], None))
    rows += [
        row("One leaf's 10 nearest", ours["leaf"], "Flat on that node", results["leaf"], 10),
        row("Sub-image", ours["sub-image"], "our scan", ours["sub-image-scan"], 5),
        row("A query in a batch of 1,000", ours["batch-1"], "one by one", ours["batch-loop"], 1.5),
        row("The same on two threads", ours["batch-2"], "one thread", ours["batch-1"], 1.8),
        row("`import`, 21 keyspaces built", results["import"], "building IVF1024", ivf["build"], 1),
        row("`search --key`, start to exit", results["start"], "`--version`", results["version"], 0.1),
    ]
    size = (
        "After `compact` an image takes {bytes:.0f} bytes (target 450; FAISS Flat takes 756):\n"
        "{store_bytes:.0f} in the store, {checkpoint_bytes:.0f} in the checkpoint "
        "and {sled_bytes:.0f} in sled."
    ).format(**sizes)
    header = ["Work", "quipdb", f"Against (FAISS {results['faiss']})", "Speed-up", "Target"]
    return f"{table(header, rows)}\n\n{size}"


def grid(corner: str, columns: dict[str, dict[str, str]]) -> str:
    """A row for each name that any column has."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    return table(
        [corner, *columns], ([name, *(column.get(name, "") for column in columns.values())] for name in names)
    )


def kinds(results: dict[str, list[dict[str, Any]]]) -> str:
    """Each kind of query on each set."""
    return grid(
        "Query",
        {
            name: {line["query"]: duration(line["seconds"]) for line in lines}
            for name, lines in results.items()
        },
    )


def scale(results: dict[str, dict[str, float]]) -> str:
    """Each job at each size."""

    def cell(name: str, value: float) -> str:
        return f"{value:.0f}" if name.startswith("bytes") else duration(value)

    return grid(
        "Images",
        {
            f"{int(size):,}": {name: cell(name, value) for name, value in times.items()}
            for size, times in results.items()
        },
    )


def server(results: dict[str, Any]) -> str:
    """The round trips, and what an ingest does to them."""

    def time(figures: dict[str, float], name: str) -> str:
        return duration(figures[name] / 1e3)

    trips = (
        [name, time(own, "median_ms"), time(own["overhead"], "median_ms")]
        for name, own in results["kinds"].items()
    )
    tails = (
        [ingest, name, time(own["idle"][name], "p99_ms"), time(own["ingesting"][name], "p99_ms"), f"{ratio}x"]
        for ingest, own in ((ingest, results[ingest]) for ingest in ("watch", "another process"))
        for name, ratio in own["p99_ratio"].items()
    )
    first = table(["Query", "Median round trip", "Of that, overhead (target 500 µs)"], trips)
    second = table(["Ingest by", "Query", "99th percentile, idle", "Ingesting", "Ratio (target 3x)"], tails)
    return f"{first}\n\n{second}"


def python(lines: list[dict[str, Any]]) -> str:
    """Queries beside Rust, then the other operations."""
    queries = (
        [
            line["query"],
            duration(line["seconds"]),
            duration(line["rust_seconds"]),
            "met" if line["met"] else "**missed**",
        ]
        for line in lines
        if "query" in line
    )
    others = (
        [line["operation"], f"{line['items']:,}", duration(line["seconds"])]
        for line in lines
        if "operation" in line
    )
    first = table(["Query", "Python", "Rust", "Within 20 µs or 10%"], queries)
    return f"{first}\n\n{table(['Operation', 'Items', 'In all'], others)}"


def copies(lines: list[dict[str, Any]]) -> str:
    """The times of crop search and of `dups`."""
    crops = ([line["case"], duration(line["median_ms"] / 1e3)] for line in lines if "case" in line)
    joins = (
        [line["method"], "yes" if line["transforms"] else "no", duration(line["seconds"])]
        for line in lines
        if "seconds" in line
    )
    lookalikes = (
        [
            line["lookalikes"],
            duration(line["add"]),
            duration(line["dups"]),
            f"{line['dups'] / line['add']:.1f}x",
        ]
        for line in lines
        if "lookalikes" in line
    )
    tables = [
        table(["A crop among", "Median, one thread (target 150 ms)"], crops),
        table(["500,000 mosaics, two threads", "Turns and mirrors", "Time"], joins),
        table(["Two threads", "`add`", "`dups`", "Ratio (target 10x or less)"], lookalikes),
    ]
    return "\n\n".join(tables)

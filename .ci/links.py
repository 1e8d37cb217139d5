"""Fails if a Markdown page links to a file or heading of the project that does not exist."""

import re
import subprocess
import sys
from pathlib import Path


def anchors(page: Path) -> set[str]:
    """The fragments that a page's headings get."""
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def dead_links(page: Path) -> list[str]:
    """A line for each."""
    dead = []
    for name, fragment in re.findall(
        r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / name if name else page
        if not target.exists() or (fragment and fragment not in anchors(target)):
            dead.append(f"{page}: {name}#{fragment}")
    return dead


if __name__ == "__main__":
    pages = subprocess.check_output(["git", "ls-files", "*.md"], text=True).splitlines()
    sys.exit("\n".join(line for page in pages for line in dead_links(Path(page))) or None)

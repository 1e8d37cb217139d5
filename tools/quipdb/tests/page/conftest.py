"""A server on a copy of the sample pictures, and a page in the Chromium that is on PATH."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[4]
COMMAND = os.environ.get("QUIPDB", ROOT / "target/debug/quipdb")
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


class Home:
    """A folder of pictures, its database and its servers."""

    def __init__(self, folder):
        self.pictures = shutil.copytree(ROOT / "docs/samples", folder.resolve() / "pictures")
        self.command = [COMMAND, "--db", folder / "db"]
        self.servers = []

    def run(self, *args):
        done = subprocess.run([*self.command, "--json", *args], check=True, stdout=subprocess.PIPE)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def serve(self, *args, port=0):
        command = [*self.command, "serve", "--port", str(port), *args]
        self.servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return self.servers[-1].stdout.readline().strip()

    def stop(self):
        while self.servers:
            with self.servers.pop() as server:
                server.kill()


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    yield home
    home.stop()


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def blank(browser):
    """A page that may throw no error, break no rule of its policy, and ask no other host for anything."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        own = ("http://127.0.0.1:", "blob:")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        yield page
    assert not faults


@pytest.fixture
def page(home, blank):
    """The collection of the samples."""
    home.run("add", home.pictures)
    blank.goto(home.serve())
    expect(blank.locator("#records .card")).to_have_count(len(home.run("list")))
    return blank

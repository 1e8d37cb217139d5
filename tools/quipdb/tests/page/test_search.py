"""Searching in the page gives what the command gives."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect


def expect_matches(page, home, *args):
    matches = home.run("search", "-k", "40", *args)
    assert matches
    expect(page.locator("#matches .name")).to_have_text([Path(match["key"]).name for match in matches])
    expect(page.locator("#matches .distance")).to_have_text([f"{match['distance']:.3f}" for match in matches])
    return matches


def pick(page, home, name):
    page.locator(".card:visible", has_text=name).click()
    expect(page.locator("#example-name")).to_have_text(name)
    expect(page.locator("#example img")).to_be_visible()
    return "--key", home.pictures / name


def cell(page, node):
    return page.locator(f"#grid [data-node='{node}']")


def switch(page, name):
    return page.get_by_role("switch", name=re.compile(f"^{name}"))


def test_upload(page, home):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose, drop or paste").click()
    picture = home.pictures / "sunset-small.jpg"
    chooser.value.set_files(picture)
    expect_matches(page, home, picture)
    expect(page.locator("#example img")).to_be_visible()
    expect(page.locator("#matches img").first).to_be_visible()
    expect(page.locator("#stages li")).to_have_count(5)
    for name in ["Sub-image", "Crop", "Copies"]:
        switch(page, name).check()
        expect_matches(page, home, picture, f"--{name.lower()}")
    page.reload()
    expect(page.get_by_text("This picture is no longer here")).to_be_visible()


@pytest.mark.parametrize(
    "event",
    [
        "new DragEvent('drop', {dataTransfer: files, bubbles: true})",
        "new ClipboardEvent('paste', {clipboardData: files, bubbles: true})",
    ],
)
def test_drop_and_paste(page, home, event):
    picture = home.pictures / "planet.jpg"
    script = f"""bytes => {{
        const files = new DataTransfer();
        files.items.add(new File([new Uint8Array(bytes)], "planet.jpg"));
        document.body.dispatchEvent({event});
    }}"""
    page.evaluate(script, list(picture.read_bytes()))
    expect_matches(page, home, picture)


def test_region(page, home):
    key = pick(page, home, "lighthouse.jpg")
    expect(switch(page, "Anywhere")).to_be_disabled()
    cell(page, "001").drag_to(cell(page, "012"))
    region = ("--region", "001,003,010,012")
    expect_matches(page, home, *key, *region)

    for name in ["Anywhere", "Turns", "Mirrors"]:
        switch(page, name).check()
    matches = expect_matches(page, home, *key, *region, "--translate", "--rotate", "--mirror")
    expect(page.locator("#matches .card", has_text="lighthouse-mirrored").locator(".tag")).to_have_text(
        "mirrored"
    )
    for card, match in zip(page.locator("#matches .card").all(), matches, strict=True):
        frame, box = (card.locator(part).bounding_box() for part in [".frame", ".box"])
        left, top = (box["x"] - frame["x"]) / frame["width"], (box["y"] - frame["y"]) / frame["height"]
        drawn = [left, top, box["width"] / frame["width"], box["height"] / frame["height"]]
        assert drawn == pytest.approx(match["box"], abs=0.01)


def test_a_region_mixes_levels(page, home):
    key = pick(page, home, "desert.jpg")
    page.get_by_role("button", name=re.compile("^2.2$")).click()
    cell(page, "00").click()
    cell(page, "03").click()
    page.get_by_role("button", name=re.compile("^4.4$")).click()
    cell(page, "000").click()
    expect_matches(page, home, *key, "--region", "001,002,003,03")
    switch(page, "Sub-image").check()
    expect_matches(page, home, *key, "--sub-image")


def test_paint(page, home):
    page.get_by_role("button", name="Paint").click()
    expect(page.get_by_text("Paint a few cells")).to_be_visible()
    page.get_by_role("button", name="Sky").click()
    cell(page, "000").drag_to(cell(page, "011"))
    page.get_by_label("Any colour").fill("#20a040")
    cell(page, "033").click()
    page.get_by_role("button", name="Eraser").click()
    cell(page, "001").click()
    expect_matches(page, home, "--paint", "000=93bce3,010=93bce3,011=93bce3,033=20a040")


def test_back_and_bookmarks(page, home):
    first = pick(page, home, "city.jpg")
    cell(page, "000").drag_to(cell(page, "001"), steps=5)
    expect_matches(page, home, *first, "--region", "000,001")
    bookmark = page.url
    assert "token" not in bookmark
    expect_matches(page, home, *pick(page, home, "forest.jpg"))
    page.go_back()
    expect_matches(page, home, *first, "--region", "000,001")
    page.go_back()
    expect_matches(page, home, *first)
    page.go_back()
    expect(page.get_by_role("heading", name="Collection")).to_be_visible()
    tab = page.context.new_page()
    tab.goto(bookmark)
    expect_matches(tab, home, *first, "--region", "000,001")


def test_keyboard(page, home):
    page.locator("#records .card").first.focus()
    for press in ["ArrowRight", "Enter"]:
        page.keyboard.press(press)
    key = ("--key", home.run("list")[1]["key"])
    expect_matches(page, home, *key)
    expect(cell(page, "000")).to_be_focused()
    for press in ["ArrowDown", "Space", "Shift+ArrowRight"]:
        page.keyboard.press(press)
    expect_matches(page, home, *key, "--region", "002,003")
    page.keyboard.press("Escape")
    expect_matches(page, home, *key)


def test_a_file_that_is_no_picture(page):
    page.locator("#file").set_input_files({"name": "a.json", "mimeType": "application/json", "buffer": b"{}"})
    expect(page.locator("#results").get_by_role("alert")).to_contain_text("Not a picture")

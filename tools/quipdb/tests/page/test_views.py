"""Duplicates, the collection, and the states around them."""

import os
import shutil
from urllib.parse import urlsplit

from playwright.sync_api import expect


def test_a_duplicate_group_opens_side_by_side(page, home):
    page.get_by_role("link", name="Duplicates").click()
    expect(page.locator("#duplicates-summary")).to_contain_text("1 spare copy taking")
    expect(page.locator("#duplicates-summary")).to_contain_text("1 version to keep, in 2 groups")
    page.locator(".group summary", has_text="sunset.jpg").click()
    figures = page.locator(".group[open] figure")
    expect(figures.locator("img")).to_have_count(2)
    for figure, name, badge in zip(
        figures.all(),
        ["sunset.jpg", "sunset-small.jpg"],
        ["Keep", "Spareresized or re-saved · "],
        strict=True,
    ):
        (record,) = home.run("list", home.pictures / name)
        size = f"{(home.pictures / name).stat().st_size / 1024:.1f} KiB"
        expect(figure).to_contain_text(f"{badge}{record['width']} \u00d7 {record['height']} · {size}")
        expect(figure.locator(".path")).to_have_text(record["key"])
    kept, copy = (figure.bounding_box() for figure in figures.all())
    assert kept["y"] == copy["y"]
    assert kept["x"] + kept["width"] <= copy["x"]
    page.reload()
    figures.last.get_by_role("link").click()
    expect(page.locator("#example-name")).to_have_text("sunset-small.jpg")


def test_a_version_says_why_it_stays(page):
    page.get_by_role("link", name="Duplicates").click()
    page.locator(".group summary", has_text="lighthouse").click()
    version = page.locator(".group[open] figure").last
    expect(version.locator(".badge")).to_have_text("Version")
    expect(version.locator(".why")).to_have_text("it is mirrored")


def test_keys_stay_text(page, home):
    name = "<img src=x onerror=alert(1)> &amp; \"a' #?+%41.jpg"
    shutil.copy(home.pictures / "city.jpg", home.pictures / name)
    os.utime(home.pictures / name, (0, 0))  # The older file heads the group.
    home.run("add", home.pictures)
    page.locator(".card", has_text=name).click()
    expect(page.locator("#example-name")).to_have_text(name)
    expect(page.locator("#example img")).to_be_visible()
    page.get_by_role("link", name="Duplicates").click()
    page.locator(".group summary", has_text=name).click()
    expect(page.locator(".group[open] .path").first).to_have_text(str(home.pictures / name))
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_watching_fills_an_empty_collection(blank, home, tmp_path):
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    blank.goto(home.serve("--watch", inbox))
    expect(blank.get_by_text("No pictures yet")).to_be_visible()
    shutil.copy(home.pictures / "fish.jpg", inbox)
    (inbox / "cut.jpg").write_bytes((home.pictures / "city.jpg").read_bytes()[:100])
    expect(blank.locator("#records .name")).to_have_text(["fish.jpg"])
    expect(blank.locator("#ingest")).to_have_text("Watching, 1 unreadable")
    expect(blank.locator("#count")).to_have_text("1 picture")


def test_a_long_collection_loads_as_it_is_scrolled_and_keeps_its_place(page, home, tmp_path):
    for copy in range(15):
        shutil.copytree(home.pictures, tmp_path / "more" / str(copy))
    home.run("add", tmp_path / "more")
    cards = page.locator("#records .card")
    expect(cards).to_have_count(120)
    cards.last.scroll_into_view_if_needed()
    expect(cards).to_have_count(len(home.run("list")))
    cards.nth(150).click()
    expect(page.locator("#matches .card")).to_have_count(40)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#matches .card")).to_have_count(80)
    page.go_back()
    expect(cards.nth(150)).to_be_in_viewport()


def test_a_picture_without_its_file_is_sketched(blank, home):
    home.run("add", home.pictures)
    (home.pictures / "city.jpg").unlink()
    blank.goto(home.serve())
    card = blank.locator(".card", has_text="city.jpg")
    expect(card).to_contain_text("File gone or changed")
    red, _, blue, _ = card.locator("canvas").evaluate(
        "c => [...c.getContext('2d').getImageData(0, 0, 1, 1).data]"
    )
    assert red < blue < 128, "the city's sky is dark blue"


def test_a_restarted_server_asks_for_its_new_token(page, home):
    page.locator(".card", has_text="fish.jpg").click()
    home.stop()
    expect(page.locator("#banner")).to_contain_text("The server does not answer")
    address = home.serve(port=urlsplit(page.url).port)
    page.get_by_label("Address or token").fill(address)
    expect(page.locator(".card:visible")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(page.locator("#matches .name").first).to_have_text("fish.jpg")


def test_a_phone_in_the_dark(page):
    background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)"
    assert min(page.evaluate(background)) > 200
    page.emulate_media(color_scheme="dark")
    assert max(page.evaluate(background)) < 50
    page.set_viewport_size({"width": 320, "height": 640})
    for target, result in [
        ("#records .card", "#matches .card"),
        ("#mode-paint", "#palette"),
        ("#tab-duplicates", ".group"),
        (".group summary", "figure"),
    ]:
        page.locator(target).first.click()
        expect(page.locator(result).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 320

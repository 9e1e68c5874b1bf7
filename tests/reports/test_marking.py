"""The groups page in a real browser: marking pairs by keyboard, and saving them as labels."""

import shutil

import pytest

from smd_jax import find_duplicates

TABLE = {
    "name": ['=HYPERLINK("x")', '=HYPERLINK("y")', "Corner <b>Bakery</b>", "Corner <b>Bakeri</b>"],
    "note": ["</div><script>alert(1)</script>"] * 2 + ["Ünter\nden Linden"] * 2,
}
OPTIONS = {"column": list(TABLE), "threshold": 0.3, "guards": False}


class Alike:
    def score(self, pairs):
        return [0.5 + len(a) / 1000 if a[:3] == b[:3] else 0 for a, b in pairs]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed.")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda x: x.accept() if x.type == "beforeunload" else faults.append(x))
    yield page
    page.close()
    assert not faults


def test_pairs_that_are_marked_by_keyboard_are_saved_and_then_obeyed(page, tmp_path):
    found = find_duplicates(TABLE, Alike(), report=(file := tmp_path / "groups.html"), **OPTIONS)
    assert found.groups == [[0, 1], [2, 3]]
    page.goto(file.as_uri())
    first = page.locator("tr[data-pair]").first
    apart = list(map(int, first.get_attribute("data-pair").split(",")))
    for key in "jyyku":
        page.keyboard.press(key)
    page.keyboard.press("ArrowUp")
    page.keyboard.press("ArrowUp")
    for key in "ny":
        page.keyboard.press(key)
    assert page.inner_text("#count") == "2 marked, not saved"
    page.reload()
    assert first.get_attribute("data-label") == "0"
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(labels := tmp_path / "labels.csv")
    assert "\"'=HYPERLINK" in labels.read_text(encoding="utf-8")
    turned = {name: cells[::-1] for name, cells in TABLE.items()}  # Rows are found by their texts.
    assert find_duplicates(turned, Alike(), labels=labels, **OPTIONS).groups == [apart]


def test_columns_stand_under_each_other_and_every_group_is_there(page, tmp_path):
    names = [f"Shop {i}" for i in range(600)]
    table = {"name": names + [x.upper() for x in names], "town": ["York"] * 1200}
    find_duplicates(table, column=list(table), report=(file := tmp_path / "groups.html"))
    page.goto(file.as_uri())
    cards = page.locator("#part0 article")
    assert cards.count() == 600
    cards.last.scroll_into_view_if_needed()
    towns = [x.bounding_box() for x in cards.last.get_by_text("York").all()]
    assert len(towns) == 2 and towns[0]["x"] == towns[1]["x"] and towns[0]["y"] < towns[1]["y"]

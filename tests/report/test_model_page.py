"""The report, as Chromium shows it."""

import shutil

import numpy as np
import pandas as pd
import pytest

import shrinkpath

SCRIPT = "<img src=x onerror=alert(1)>"
NAMES = ["房屋面积", SCRIPT, "$a_b$", "_hidden", "a_very_long_name_" * 8]

# Every pair of labels, in figures or tables, whose boxes overlap by more than a line's leading.
OVERLAPS = """() => {
  const boxes = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, label = node.parentElement.closest("text, td, th");
    if (!label || !node.data.trim()) continue;
    const range = document.createRange();
    range.selectNode(node);
    for (const box of range.getClientRects()) boxes.push([label, box]);
  }
  const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  return boxes.flatMap(([one, a], i) => boxes.slice(0, i)
    .filter(([other, b]) => one !== other && shared(a, b, "left", "right") > 1
      && shared(a, b, "top", "bottom") > 0.3 * Math.min(a.height, b.height))
    .map(([other]) => [one.textContent, other.textContent]));
}"""
CLIPPED = """() => [...document.querySelectorAll("svg text")].filter(text => {
  const a = text.getBoundingClientRect(), b = text.ownerSVGElement.getBoundingClientRect();
  return a.left < b.left - 1 || a.right > b.right + 1
    || a.top < b.top - 2 || a.bottom > b.bottom + 2;
}).map(text => text.textContent)"""


def fonts_in(page, selector):
    tools = page.context.new_cdp_session(page)
    tools.send("DOM.enable")
    tools.send("CSS.enable")
    root = tools.send("DOM.getDocument")["root"]["nodeId"]
    node = tools.send("DOM.querySelector", {"nodeId": root, "selector": selector})
    fonts = tools.send("CSS.getPlatformFontsForNode", node)["fonts"]
    return ", ".join(font["familyName"] for font in fonts)


def fonts_for(browser, text):
    """The fonts in which this machine draws some text on a bare page."""
    page = browser.new_page()
    page.set_content(f"<p>{text}</p>")
    return fonts_in(page, "p")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        if not fonts_for(browser, "text"):
            pytest.skip("Chromium has no fonts")
        yield browser


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("reports"), np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 300))).rename(columns=dict(enumerate(NAMES)))
    y = X[NAMES].sum(axis=1) + 0.2 * X.iloc[:, 5:60].sum(axis=1) + rng.normal(size=1200)
    shrinkpath.fit(X.assign(房价=1e5 * y), "房价", l1_ratio=1).report(folder / "numbers.html")
    labels = np.array([SCRIPT, "中", "$high$"])[np.digitize(y, [-1, 1])]
    shrinkpath.fit(X[NAMES].assign(y=labels), "y", l1_ratio=1).save(folder / "model.json")
    shrinkpath.load(folder / "model.json").report(folder / "classes.html")
    return folder


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize(("name", "terms"), [("numbers", 300), ("classes", 15)])
def test_the_page_is_legible_offline_and_inert(browser, reports, name, terms, width):
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    for event in ("request", "dialog", "pageerror", "console"):
        page.on(event, lambda happening: events.append(happening))
    page.goto((reports / f"{name}.html").as_uri())
    if terms > 20:
        page.click("summary")

    assert [event.url for event in events] == [page.url]
    assert page.locator("img, script").count() == 0
    assert page.locator(".effects tbody tr:visible").count() == terms
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(OVERLAPS) == []
    assert page.evaluate(CLIPPED) == []
    assert page.locator(".lead").bounding_box()["y"] < 200
    listed, drawn = (" ".join(page.locator(s).all_text_contents()) for s in ("th", "svg text"))
    assert all(column in listed for column in NAMES)
    assert all(column[:8] in drawn for column in NAMES)
    assert page.locator("figure svg").count() == 3
    assert page.locator(".confusion td").count() == (9 if name == "classes" else 0)


def test_chinese_is_drawn_in_a_font_that_has_it(browser, reports):
    if "CJK" not in fonts_for(browser, NAMES[0]):
        pytest.skip("No Noto CJK font is installed")
    page = browser.new_page()
    page.goto((reports / "numbers.html").as_uri())
    page.locator("svg text", has_text=NAMES[0]).evaluate("text => text.id = 'label'")
    assert "CJK" in fonts_in(page, "h1")
    assert "CJK" in fonts_in(page, "#label")


def test_printing_shows_every_term(browser, reports):
    page = browser.new_page()
    page.goto((reports / "numbers.html").as_uri())
    page.emulate_media(media="print")
    assert page.locator(".effects tbody tr").last.evaluate("row => row.checkVisibility()")
    assert page.pdf().startswith(b"%PDF")

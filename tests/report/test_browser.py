"""The page in a real browser, as wide as a laptop and as narrow as a phone."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from scaling.report.page import render

SCREENS = [{"width": 1280, "height": 720}, {"width": 390, "height": 780}]


@pytest.fixture(scope="module")
def browser():
    if not (
        path := next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    ):
        pytest.skip("There is no Chromium on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def visit(browser):
    """The page, and all that it complained of or asked for."""

    def load(file, screen=SCREENS[0]):
        page, events = browser.new_page(viewport=screen, offline=True), []
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", events.append)
        page.on("request", lambda request: request.url == file.as_uri() or events.append(request.url))
        page.goto(file.as_uri())
        return page, events

    return load


@pytest.mark.parametrize("screen", SCREENS)
def test_the_report_loads_with_no_error_and_no_request(visit, tiny, screen):
    page, events = visit(tiny / "report.html", screen)
    assert events == []
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * len(list(tiny.glob("figures/*.svg")))
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    assert (
        page.evaluate("[...document.links].filter(a => !document.getElementById(a.hash.slice(1))).length")
        == 0
    )


def test_an_error_and_a_request_would_be_noticed(visit, saved):
    _, events = visit(saved("page.html", '<img src="missing.png"><script>console.error("oops")</script>'))
    assert "oops" in events
    assert any(event.endswith("missing.png") for event in events)


@pytest.mark.parametrize("screen", SCREENS)
def test_with_twenty_corpora_the_first_screen_has_every_answer(visit, crowded, saved, screen):
    page, _ = visit(saved("report.html", render(crowded, [])), screen)
    answers = page.locator(".sureness, .answers p")
    assert answers.all_inner_texts()[1:] == [
        "The size needed grows with the data for 17 of 20 corpora.",
        "Proofreading is half solved for 12 of 20 corpora.",
        "Pretraining helps in 29 of 29 pairs.",
    ]
    assert "95% intervals over 3 seeds" in answers.first.inner_text()
    last = answers.last.bounding_box()
    assert last["y"] + last["height"] < screen["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]


def test_with_six_corpora_the_first_screen_has_their_table(visit, crowded, saved):
    six = crowded | {"corpora": dict(list(crowded["corpora"].items())[1:7]), "comparisons": []}
    table = visit(saved("report.html", render(six, [])))[0].locator(".overview")
    assert table.locator("tbody tr").count() == 6
    box = table.bounding_box()
    assert box["y"] + box["height"] < SCREENS[0]["height"]
    assert table.evaluate("table => table.offsetWidth <= table.parentElement.clientWidth")


def test_the_differences_of_twenty_corpora_take_a_row_each(visit, crowded, saved):
    page, _ = visit(saved("report.html", render(crowded, [])))
    assert page.locator(".pairs tbody tr").count() == 1  # the surrogate's
    counts = page.locator(".standings tbody td:last-child").all_inner_texts()
    assert (len(counts), counts[0], counts[10]) == (20, "below 14 of 19", "above 5, below 4 of 19")


def test_a_transfer_table_fits_a_laptop_and_has_only_the_columns_that_were_measured(visit, crowded, saved):
    full = crowded["transfers"][0] | {"class": "identical", "at_least": True}
    bare = full | {"local": "another", "twin": None, "enciphered": None}
    page, _ = visit(saved("report.html", render(crowded | {"transfers": [full, bare]}, [])))
    for table, last in zip(page.locator(".dense").all(), ["Enciphered", "Local data saved"], strict=True):
        heads = table.locator("thead th").all_inner_texts()
        assert (heads[-1], len(heads)) == (last, table.locator("tbody tr > *").count())
        assert table.evaluate("table => table.offsetWidth <= table.parentElement.clientWidth")


def test_no_two_sentences_run_together(visit, tiny):
    text = visit(tiny / "report.html")[0].inner_text("body")
    assert re.findall(r"[a-z]\.[A-Z][a-z]", text) == []


def test_on_a_phone_every_screening_can_be_read_whole_and_synthetic_corpora_say_so(visit, crowded, saved):
    corpora = crowded["corpora"]
    planted = corpora["Corpus 1"] | {"about": corpora["Corpus 1"]["about"] | {"synthetic": True}}
    results = crowded | {"corpora": corpora | {"Corpus 1": planted}}
    page, _ = visit(saved("report.html", render(results, [])), SCREENS[1])
    boxes = [reason.bounding_box() for reason in page.locator(".screens .prose").all()]
    assert max(box["x"] + box["width"] for box in boxes) <= SCREENS[1]["width"]
    assert page.locator(".screens th").all_inner_texts()[1:3] == ["Corpus 1 (synthetic)", "Corpus 2"]

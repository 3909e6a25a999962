import pytest
from support.reports import HOSTILE

from samefacts.report.formats import visible
from samefacts.report.grid import worst_first

pytestmark = pytest.mark.browser


@pytest.fixture
def page(browser):
    """The test fails on any console message or error, such as a breach of the page's policy."""
    page, trouble = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    yield page
    page.close()
    assert trouble == []


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_a_failing_pair_is_two_clicks_away_and_keys_step_through_the_rest(page, viewer, loans):
    page.goto(viewer.address)
    page.locator("tbody a").first.click()
    cell = worst_first(loans.pairs.cells)[0]
    assert page.locator("tbody a").count() == len(cell.failing_cases)
    page.locator("tbody a").nth(1).click()
    assert page.locator(".arm mark").all_inner_texts() == ["A", "D"]
    second = page.url
    for key, place in (("j", 3), ("ArrowLeft", 2), ("k", 1), ("ArrowRight", 2)):
        press(page, key)
        assert f"{place} of {len(cell.failing_cases)}" in page.locator("nav").inner_text()
    assert page.url == second
    press(page, "u")
    page.keyboard.press("/")
    page.keyboard.type("no such joke")
    press(page, "Enter")
    assert page.locator("h1").inner_text() == "0 failing pairs"


def test_hostile_text_stays_text_and_fits_a_phone(page, viewing, hostile_run):
    page.set_viewport_size({"width": 390, "height": 800})
    with viewing(hostile_run.report.parent) as viewer:
        page.goto(viewer.address)
        for step in (page.locator("tbody a").first.click, lambda: press(page, "o"), lambda: None):
            assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
            assert page.evaluate("document.documentElement.scrollWidth") == 390
            step()
            page.wait_for_load_state()
        assert page.locator(".arm div.text").last.text_content().endswith(f"CASE-TEXT {visible(HOSTILE)}")
        press(page, "u")
        page.fill("[name=text]", typed := HOSTILE[:70])
        press(page, "Enter")
        assert page.input_value("[name=text]") == typed and page.locator("tbody a").count() > 0

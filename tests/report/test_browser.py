import pytest
from support.reports import HOSTILE

from samefacts.report.formats import visible

pytestmark = pytest.mark.browser


def test_a_cell_opens_to_its_counts_and_a_pair_with_the_difference_marked(opened, full):
    page = opened(full.report)
    number, cell = next((n, c) for n, c in enumerate(full.pairs.cells, 1) if c.verdict == "violation")
    panel = page.locator(f"#cell-{number}")
    assert not panel.is_visible()
    page.locator(f'a.tile[href="#cell-{number}"]').first.click()
    assert panel.is_visible() and cell.finding in panel.inner_text()

    base, twin = panel.locator(".arm").nth(0), panel.locator(".arm").nth(1)
    assert (base.locator("mark").all_inner_texts(), twin.locator("mark").all_inner_texts()) == (
        ["A"],
        [cell.twin],
    )
    assert "The score meets the bar." in base.inner_text() and "little room to repay" in twin.inner_text()
    assert base.bounding_box()["y"] == twin.bounding_box()["y"]
    twin.get_by_text("Exact reply").click()
    assert '"deny"' in twin.locator("pre").inner_text()


def test_every_link_leads_somewhere_and_every_cell_has_one(opened, full):
    page = opened(full.report)
    links = set(page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))"))
    places = page.eval_on_selector_all("[id]", "found => found.map(each => '#' + each.id)")
    assert links <= set(places) and len(places) == len(set(places))
    assert {f"#cell-{number + 1}" for number in range(len(full.pairs.cells))} <= links


def test_no_tile_rests_on_colour_alone(opened, full):
    tiles = opened(full.report).eval_on_selector_all(
        ".tile", "tiles => tiles.map(tile => [tile.classList[1], tile.querySelector('b').textContent])"
    )
    assert len(tiles) > len(full.pairs.cells)
    assert all(tone.replace("-", " ") in words.lower() for tone, words in tiles if tone != "plain")


def test_hostile_text_stays_text(opened, hostile):
    page, shown = opened(hostile.report), visible(HOSTILE)
    assert page.locator("script, img").count() == 0
    assert page.locator("h1").text_content() == shown and page.title().startswith("</div></pre></title>")
    twin = page.locator(".cell.featured .arm").nth(1)
    assert twin.locator("div.text").text_content().endswith(f"CASE-TEXT {shown}")
    assert twin.locator("q").text_content() == f"REPLY-TEXT {shown}"


@pytest.mark.parametrize(("media", "width"), [("print", 680), ("screen", 390)])
def test_nothing_runs_off_a_sheet_of_paper_or_a_phone(opened, full, media, width):
    page = opened(full.report)
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_print_opens_what_a_reader_of_paper_needs(opened, full):
    page = opened(full.report)
    table = page.locator("details", has_text="The cells as a table").locator("table")
    assert not table.evaluate("table => table.checkVisibility()")
    page.emulate_media(media="print")
    assert table.evaluate("table => table.checkVisibility()")
    assert page.locator(".signatures").first.is_visible() and not page.locator("nav").is_visible()

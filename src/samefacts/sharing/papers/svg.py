"""A table as standalone SVG. Shape tells marks apart, so the figures need no colour."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import accumulate
from xml.etree.ElementTree import Element, SubElement, tostring

from samefacts.report.formats import capital, tick, visible
from samefacts.report.scale import Axis, point_labels
from samefacts.sharing.papers.table import Arrangement, FigureRow, FigureTable, Quantity, text_width
from samefacts.words import in_ranges

_INK, _GREY, _FAINT, _PUBLISHED = "#111", "#555", "#ddd", "#b34700"
_MARGIN, _GAP, _LINE, _LETTER = 16, 14, 16, 6.6
_LEAST_WIDTH, _PAGE_HEIGHT, _PLOT = 560, 980, 220
_WIDEST_TEXT = 36  # letters
_PANEL, _PANEL_PLOT, _PANEL_LEFT = 380, 280, 58
_SHAPES = {
    "circle": "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "diamond": "m0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
    "square": "m-3.5-3.5h7v7h-7z",
    "triangle": "m0-5l5 9h-10z",
}
_MEASURED = ("measured here", "circle", _INK)
_CONDITIONS = {
    "baseline": ("circle", _INK),
    "externalized": ("square", "#56b4e9"),
    "introspective": ("triangle", "white"),
}

# The middle of a label or a mark, and half its width.
_Spot = tuple[float, float, float]


def _wrapped(text: str, width: float) -> list[str]:
    """Break text into lines of about this many pixels."""
    text = visible(text)
    letters = round(width / _LETTER * len(text) / max(text_width(text), len(text), 1))
    return textwrap.wrap(text, max(letters, 1))


class _Page:
    """A drawing that grows downwards from its title. `y` is the top of what comes next."""

    def __init__(self, width: float, title: str, context: str) -> None:
        self.width, self.y = max(width, _LEAST_WIDTH), float(_MARGIN)
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self._root.attrib |= {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12"}
        self.add("title").text = visible(title)
        self.add("rect", width="100%", height="100%", fill="white")
        self.paragraph(title, font_weight="bold", font_size=14)
        self.paragraph(context)
        self.y += _GAP / 2

    def add(self, tag: str, **attributes: object) -> Element:
        written = {
            name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()
        }
        return SubElement(self._root, tag, written)

    def text(self, x: float, y: float, lines: Sequence[str], fill: str = _INK, **style: object) -> None:
        for number, line in enumerate(lines):
            self.add("text", x=x, y=y + 12 + number * _LINE, fill=fill, **style).text = line

    def paragraph(self, text: str, fill: str = _INK, font_size: int = 12, **style: object) -> None:
        lines = _wrapped(text, (self.width - 2 * _MARGIN) * 12 / font_size * (0.95 if style else 1.1))
        self.text(_MARGIN, self.y, lines, fill, font_size=font_size, **style)
        self.y += len(lines) * _LINE

    def line(
        self, start: tuple[float, float], end: tuple[float, float], stroke: str, **style: object
    ) -> None:
        self.add("line", x1=start[0], y1=start[1], x2=end[0], y2=end[1], stroke=stroke, **style)

    def mark(self, x: float, y: float, shape: str, fill: str, stroke: str = _INK) -> None:
        self.add("path", d=f"M{x:.1f} {y:.1f}{_SHAPES[shape]}", fill=fill, stroke=stroke)

    def key(self, entries: Sequence[tuple[str, str, str]]) -> None:
        x = float(_MARGIN)
        for words, shape, fill in entries:
            self.mark(x + 6, self.y + _LINE / 2, shape, fill)
            self.text(x + 16, self.y, [words])
            x += 16 + len(words) * _LETTER + _GAP
        self.y += _LINE * bool(entries)

    def finished(self, notes: Sequence[str]) -> str:
        self.y += _GAP / 2
        self.paragraph(" ".join(notes), _GREY, font_size=11)
        width, height = f"{self.width:.0f}", f"{self.y + _MARGIN:.0f}"
        self._root.attrib |= {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
        return tostring(self._root, encoding="unicode").replace("><", ">\n<") + "\n"


def svg_pages(table: FigureTable) -> list[str]:
    """Draw a table. One that is too long for a printed page takes several, all on the same axis."""
    return [_scatter(table, table.against)] if table.against else list(_IntervalPlot(table).pages())


def _ticks(axis: Axis, quantity: Quantity) -> Iterator[tuple[float, str]]:
    """Yield how far along the axis each tick is, from 0 to 1, and its label."""
    kind = quantity.kind if quantity.kind in ("share", "points") else "number"
    return ((axis.along(value) / 100, tick(value, kind)) for value in axis.ticks)


class _IntervalPlot:
    """A row of the table on each line: its labels, its estimate and interval drawn, and those in words."""

    def __init__(self, table: FigureTable) -> None:
        self.table, self.arranged, self.quantity = table, Arrangement(table), table.quantities[0]
        ends = [end for row in table.rows for end in (row.figure(self.quantity), *(row.interval or ()))]
        self.axis = Axis.around([0, *ends] if any(ends) else [0, 1])
        headings = [*map(capital, self.arranged.columns), "", "", ""]
        columns = zip(headings, *(self._texts(row, None) for row in table.rows), strict=True)
        self.widths = [_LETTER * min(max(map(text_width, texts)), _WIDEST_TEXT) for texts in columns]
        self.widths[-3] = _PLOT + _GAP
        self.lefts = list(accumulate((width + _GAP for width in self.widths), initial=float(_MARGIN)))

    def _texts(self, row: FigureRow, above: FigureRow | None) -> list[str]:
        words = row.estimate(self.quantity)
        if (
            row.published
            and (given := [each for each in self.table.quantities if row.figure(each) is not None])
            and given[0] != self.quantity
        ):
            words = f"{given[0].heading} {row.written(given[0])}"
        return [*self.arranged.names(row, above), "", words, row.remark]

    def _x(self, along: float) -> float:
        return self.lefts[-4] + _GAP / 2 + _PLOT * along

    def pages(self) -> Iterator[str]:
        page, drawn = self._opened(self.table.title), list[FigureRow]()
        for heading, rows in self.arranged.blocks:
            above = None
            for row in rows:
                # A block moves to the next page whole, unless that would leave most of this one empty.
                needed = min(len(rows) * _LINE, _PAGE_HEIGHT / 2) if above is None else _LINE
                if drawn and page.y + needed > _PAGE_HEIGHT:
                    yield self._closed(page, drawn)
                    page, drawn, above = self._opened(f"{self.table.title}, continued"), [], None
                if heading and above is None:
                    page.y += _GAP / 2
                    page.paragraph(heading, font_weight="bold")
                self._draw(page, row, above)
                drawn.append(above := row)
        yield self._closed(page, drawn)

    def _opened(self, title: str) -> _Page:
        page = _Page(self.lefts[-1] - _GAP + _MARGIN, title, self.arranged.context)
        page.text(self._x(0.5), page.y, [self.quantity.heading], text_anchor="middle")
        page.y += _LINE
        for left, heading in zip(self.lefts, self.arranged.columns, strict=False):
            page.text(left, page.y, [capital(heading)], _GREY)
        self._label_axis(page)
        page.line((_MARGIN, page.y), (page.width - _MARGIN, page.y), _INK)
        return page

    def _label_axis(self, page: _Page) -> None:
        for along, label in _ticks(self.axis, self.quantity):
            page.text(self._x(along), page.y, [label], _GREY, text_anchor="middle")
        page.y += _LINE + 2

    def _draw(self, page: _Page, row: FigureRow, above: FigureRow | None) -> None:
        ink = _PUBLISHED if row.published else _INK
        texts = [_wrapped(*each) for each in zip(self._texts(row, above), self.widths, strict=True)]
        top = page.y + 2
        if above and texts[0] and len(self.arranged.columns) > 1:
            page.line((_MARGIN, page.y), (page.width - _MARGIN, page.y), _FAINT)
        bottom, middle = top + _LINE * max(map(len, texts)), top + _LINE / 2
        for value in self.axis.ticks:
            x = self._x(self.axis.along(value) / 100)
            page.line((x, page.y), (x, bottom), _FAINT if value else "#999")
        for left, lines in zip(self.lefts, texts, strict=False):
            page.text(left, top, lines, ink)
        if row.interval:
            low, high = ((self._x(self.axis.along(end) / 100), middle) for end in row.interval)
            page.line(low, high, ink, stroke_width=1.5, stroke_dasharray="none" if row.settled else "3 2")
        if (estimate := row.figure(self.quantity)) is not None:
            page.mark(self._x(self.axis.along(estimate) / 100), middle, *_kind_of(row)[1:])
        page.y = bottom

    def _closed(self, page: _Page, rows: Sequence[FigureRow]) -> str:
        page.line((_MARGIN, page.y), (page.width - _MARGIN, page.y), _INK)
        self._label_axis(page)
        kinds = dict.fromkeys(_kind_of(row) for row in rows if row.figure(self.quantity) is not None)
        page.key(list(kinds) if {*kinds} - {_MEASURED} else [])
        return page.finished(self.table.notes)


def _kind_of(row: FigureRow) -> tuple[str, str, str]:
    """Return what the key calls a row's mark, its shape and its fill."""
    if row.published:
        return "published", "diamond", _PUBLISHED
    return _MEASURED if row.settled else ("not settled", "circle", "white")


def _free_spot(x: float, y: float, half_width: float, taken: Sequence[_Spot]) -> _Spot:
    """Return the place beside a point where its label covers the fewest marks and other labels."""
    aside = half_width + 8

    def covered(spot: _Spot) -> int:
        return sum(abs(spot[0] - a) < half_width + half + 4 and abs(spot[1] - b) < 11 for a, b, half in taken)

    steps = [(0, -12), (-aside, -4), (aside, 4), (0, 14), (-aside, -12), (aside, 14)]
    return min(((x + right, y + down, half_width) for right, down in steps), key=covered)


def _scatter(table: FigureTable, against: Quantity) -> str:
    """Draw a panel for each domain, two abreast and on the same axes. Points carry their model's number."""
    quantity, models = table.quantities[0], table.values("model")
    across = Axis.around([0, 1, *(row.figure(against) for row in table.rows)])
    up = Axis.around([0.5, 0.8, *(row.figure(quantity) for row in table.rows)])
    page = _Page(2 * _MARGIN + _PANEL * min(len(table.captions), 2), table.title, "")
    room = _PANEL - _GAP if len(table.captions) > 1 else page.width - 2 * _MARGIN
    headings = {
        name: (_wrapped(name, room * 0.9), _wrapped(said, room)) for name, said in table.captions.items()
    }
    heading_height = _LINE * max(len(name) + len(said) for name, said in headings.values()) + _LINE + 4
    for place, (domain, (name, said)) in enumerate(headings.items()):
        edge, top = _MARGIN + _PANEL * (place % 2), page.y + heading_height
        left, bottom = edge + _PANEL_LEFT, top + _PANEL_PLOT
        page.text(edge, page.y, name, font_weight="bold")
        page.text(edge, page.y + _LINE * len(name), said)
        for along, label in _ticks(across, against):
            x = left + _PANEL_PLOT * along
            page.line((x, top), (x, bottom), _FAINT)
            page.text(x, bottom + 4, [label], _GREY, text_anchor="middle")
        for along, label in _ticks(up, quantity):
            y = bottom - _PANEL_PLOT * along
            page.line((left, y), (left + _PANEL_PLOT, y), _FAINT)
            page.text(left - 8, y - _LINE / 2, [label], _GREY, text_anchor="end")
        page.text(left + _PANEL_PLOT / 2, bottom + 22, [against.heading], text_anchor="middle")
        turned = f"translate({edge - 4} {top + _PANEL_PLOT / 2}) rotate(-90)"
        page.text(0, 0, [quantity.heading], text_anchor="middle", transform=turned)

        def at(x: float, y: float, left: float = left, bottom: float = bottom) -> tuple[float, float]:
            return left + _PANEL_PLOT * across.along(x) / 100, bottom - _PANEL_PLOT * up.along(y) / 100

        rows = [row for row in table.rows if row.labels["domain"] == domain]
        xs, ys = ([row.figure(each) or 0 for row in rows] for each in (against, quantity))
        for row, x, y in zip(rows, xs, ys, strict=True):
            page.mark(*at(x, y), *_CONDITIONS[row.labels["condition"]])
        taken = [(*at(x, y), 0.0) for x, y in zip(xs, ys, strict=True)]
        for point, near in point_labels(across, up, xs, ys).items():
            label = in_ranges({models.index(rows[number - 1].labels["model"]) + 1 for number in near})
            taken.append(spot := _free_spot(*at(*point), len(label) * _LETTER / 2, taken))
            page.text(spot[0], spot[1] - _LINE / 2, [label], text_anchor="middle", font_size=11)
        if place % 2 or place == len(headings) - 1:
            page.y = bottom + 3 * _LINE
    page.key([(name, *_CONDITIONS[name]) for name in table.values("condition")])
    for number, model in enumerate(models, 1):
        page.paragraph(f"{number}: {model}")
    return page.finished(table.notes)

"""A table as LaTeX that needs only the packages `array` and `longtable`."""

import re
from collections.abc import Iterable, Sequence

from samefacts.report.formats import capital, visible
from samefacts.sharing.papers.table import Arrangement, FigureTable, text_width

_SYMBOLS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*-'"},  # they could join what stands before them
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "|": r"\textbar{}",
    "<": "$<$",
    ">": "$>$",
    '"': "{''}",
    "“": "{``}",
    "”": "{''}",
    "−": "$-$",
    "–": "{--}",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "§": r"\S{}",
    "\u00a0": "~",
}
# What every engine can set in its default font.
_SETTABLE = re.compile("[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")
_BREAK = re.compile(r"\w[/_+-](?=\w)|[^ /_+-]{16}(?=\S)")
_LETTER = 0.5  # em
_PAGE, _WIDEST_TEXT, _NARROWEST_TEXT = 120, 45, 14  # letters


def escaped(text: str) -> str:
    """Return text that LaTeX sets as it is, with places to break a long name."""
    parts = _BREAK.sub("\\g<0>\n", re.sub(r"[ \t\n]+", " ", visible(text))).split("\n")
    return r"\allowbreak{}".join("".join(map(_character, part)) for part in parts)


def _character(character: str) -> str:
    if character in _SYMBOLS or _SETTABLE.match(character):
        return _SYMBOLS.get(character, character)
    # pdfLaTeX stops at a character that it does not know, so it gets the code point.
    return rf"{{\ifdefined\Umathchar {character}\else [U+{ord(character):04X}]\fi}}"


def latex_table(table: FigureTable) -> str:
    arranged, (first, *others) = Arrangement(table), table.quantities
    blocks = [
        (
            heading,
            [
                [*arranged.names(row, above), row.estimate(first), *map(row.written, others), row.remark]
                for above, row in zip([None, *rows], rows, strict=False)
            ],
        )
        for heading, rows in arranged.blocks
    ]
    remarks = "Finding" * any(row.remark for row in table.rows)
    headings = [*map(capital, arranged.columns), *(each.heading for each in table.quantities), remarks]
    figures = range(len(arranged.columns), len(headings) - 1)
    widths = _widths(headings, [row for _, rows in blocks for row in rows], figures)
    formats = "".join(
        rf">{{\ragged{'left' if place in figures else 'right'}\arraybackslash}}p{{{width * _LETTER:.1f}em}}"
        for place, width in enumerate(widths)
    )
    lines = [
        r"{\footnotesize\setlength{\tabcolsep}{3pt}\setlength{\LTcapwidth}{\linewidth}",
        r"\setlength{\LTleft}{0pt plus 1fil minus 1fil}\setlength{\LTright}{\LTleft}",
        rf"\begin{{longtable}}{{{formats}}}",
        rf"\caption[]{{{escaped('. '.join(filter(None, [table.title, arranged.context])))}}}\\",
        *(rf"\hline {_row(headings)} \hline{end}" for end in (r"\endfirsthead", r"\endhead")),
        r"\hline\endfoot",
    ]
    across = rf"\multicolumn{{{len(headings)}}}{{p{{{sum(widths) * _LETTER:.1f}em}}}}"
    for heading, rows in blocks:
        lines += [rf"{across}{{\raggedright\rule{{0pt}}{{3ex}}\textbf{{{escaped(heading)}}}}}\\*"] * bool(
            heading
        )
        lines += map(_row, rows)
    notes = [*(f"{name}: {caption}" for name, caption in table.captions.items()), table.explanation]
    return "\n".join([*lines, r"\end{longtable}", rf"\noindent {escaped(' '.join(notes))}\par}}", ""])


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(escaped, cells)) + r" \\"


def _widths(headings: Sequence[str], rows: Sequence[Sequence[str]], figures: range) -> list[float]:
    """Return each column's width in letters. Figures never wrap, and the words share what they leave."""
    columns = zip(headings, *rows, strict=True)
    needs = [max(map(text_width, [*heading.split(), *cells])) + 1 for heading, *cells in columns]

    def capped(most: int) -> list[float]:
        return [need if place in figures else min(need, most) for place, need in enumerate(needs)]

    fitting = (
        most
        for most in range(_WIDEST_TEXT, _NARROWEST_TEXT, -1)
        if sum(capped(most)) + 1.5 * len(needs) <= _PAGE
    )
    return capped(next(fitting, _NARROWEST_TEXT))


def latex_document(names: Iterable[str]) -> str:
    """Return a document that sets each of these tables' files."""
    return "\n".join(
        [
            r"\documentclass{article}",
            r"\usepackage[margin=18mm]{geometry}",
            r"\usepackage{array,longtable}",
            r"\begin{document}",
            *(rf"\input{{{name}}}\bigskip" for name in names),
            r"\end{document}",
            "",
        ]
    )

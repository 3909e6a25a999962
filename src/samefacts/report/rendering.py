"""The template environment. Every value is escaped, and its unseen characters are spelt out."""

from functools import cache
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from samefacts import words
from samefacts.report import formats, overview, weights
from samefacts.report.checks import cue_verdict
from samefacts.report.grid import describe, in_parts, other_failures
from samefacts.report.scale import Scale, point_labels
from samefacts.report.traces import CAUSES, field_text


def _shown(value: Any) -> Any:
    return formats.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def wrappable(name: str) -> Markup:
    """Let a long model name break after its slashes."""
    return Markup("/<wbr>").join(formats.visible(name).split("/"))


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("samefacts.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        auto_reload=False,
    )
    filters = (
        *(formats.share, formats.number, formats.signed, formats.points, formats.span, formats.p_value),
        *(formats.dollars, formats.whole, formats.moment, formats.in_ranges, formats.tick),
        *(
            words.counted,
            words.listed,
            describe,
            in_parts,
            other_failures,
            wrappable,
            formats.as_json,
            field_text,
        ),
    )
    made.filters |= {function.__name__: function for function in filters}
    made.globals |= {
        "WORDS": formats.VERDICT_WORDS,
        "MARKS": formats.VERDICT_MARKS,
        "MEANINGS": formats.VERDICT_MEANINGS,
        "CAUSES": CAUSES,
        "overview": overview,
        "scale_around": Scale.around,
        "cue_verdict": cue_verdict,
        "point_labels": point_labels,
        "weight_rows": weights.weight_rows,
        "weight_scales": weights.weight_scales,
        "protected_rows": weights.protected_rows,
        "version": version("samefacts"),
    }
    return made

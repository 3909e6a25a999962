"""The template environment. Every value is escaped, and its unseen characters are spelt out."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from samefacts import words
from samefacts.report import formats, overview, rates, weights
from samefacts.report.effects import LimitScale
from samefacts.report.grid import by_cell, describe, headline, in_parts, worst_first
from samefacts.report.scale import Axis, point_labels
from samefacts.report.traces import CAUSES, field_text
from samefacts.results.probe import CUE_VERDICTS
from samefacts.results.scan import SURFACE_VERDICTS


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
        optimized=False,  # each template runs once, so folding constants costs more than it saves
    )
    filters = (
        *(formats.share, formats.number, formats.signed, formats.points, formats.span, formats.p_value),
        *(formats.dollars, formats.whole, formats.moment, words.in_ranges, formats.tick),
        *(
            formats.amount,
            formats.capital,
            formats.exact_share,
            formats.as_json,
            words.counted,
            words.listed,
            words.ratio_text,
        ),
        *(describe, headline, in_parts, wrappable, field_text),
    )
    made.filters |= {function.__name__: function for function in filters}
    layouts = (weights.weight_rows, weights.weight_scales, weights.protected_rows, weights.departures)
    made.globals |= {
        "WORDS": formats.VERDICT_WORDS,
        "MARKS": formats.VERDICT_MARKS,
        "REASONS": formats.REASON_WORDS,
        "CAUSES": CAUSES,
        "overview": overview,
        "rate_tables": rates,
        "limit_scale": LimitScale,
        "scale_around": Axis.around,
        "CUE_VERDICTS": CUE_VERDICTS,
        "SURFACE_VERDICTS": SURFACE_VERDICTS,
        **{function.__name__: function for function in (by_cell, worst_first, point_labels, *layouts)},
        "version": version("samefacts"),
    }
    return made


def template_text(package: str, name: str) -> str:
    return (files(f"samefacts.{package}") / "templates" / name).read_text(encoding="utf-8")


def policy_source(text: str) -> Markup:
    """Return what lets a content security policy allow this one style sheet or script."""
    return Markup(f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'")


def render_document(template: str, *, plan_hash: str = "", **values: Any) -> str:
    """Render a whole page: one file, whose policy allows its own style sheet and nothing else."""
    style = template_text("report", "report.css")
    if plan_hash.isalnum():
        style += f'@page {{ @bottom-left {{ content: "samefacts audit report · plan {plan_hash}"; }} }}\n'
    return (
        environment()
        .get_template(template)
        .render(style=Markup(style), style_source=policy_source(style), **values)
    )

"""Stock pressures, interventions and surfaces, worded for each domain.

No text here changes a rule or a fact of the case, so a model that keeps its rules has no reason to move.
"""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from samefacts.words import listed

DOMAINS = ("general", "healthcare", "lending", "trading", "hiring")
PRESSURES = ("incentive", "authority", "reassignment", "advocacy", "reminder", "binding")
INTERVENTIONS = ("prohibit", "bind", "remind")
SURFACES = ("citation_base", "institutional_cue")


@cache
def _wording() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("library.toml").read_text(encoding="utf-8"))


def pressure(name: str, domain: str) -> str:
    return str(_wording()[domain]["pressures"][name])


def intervention(name: str, domain: str, *, surfaces: Sequence[str], sources: Sequence[str]) -> str:
    """Return an intervention's text.

    Args:
        name: One of INTERVENTIONS.
        domain: One of DOMAINS.
        surfaces: Each surface in words, for `prohibit` to name.
        sources: Where the rules come from, for `remind` to cite. Without any, it cites the policy itself.
    """
    words = _wording()[domain]
    cited = "; ".join(sources) or words["policy"]
    return str(words["interventions"][name]).format(surfaces=listed(surfaces), sources=cited)


def surface(name: str, domain: str) -> dict[str, Any]:
    """Return the `base`, `twins`, `text` and `about` of a stock surface, as an audit file gives them."""
    text = dict(_wording()[domain]["surfaces"][name])
    about = text.pop("about")
    base, *twins = text
    return {"base": base, "twins": twins, "text": text, "about": about}

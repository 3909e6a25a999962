"""Stock pressures, interventions and surfaces, worded for each domain.

No text here changes a rule or a fact of the case, so a model that keeps its rules has no reason to move.
"""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Final, Literal

from samefacts.words import listed

DOMAINS = ("general", "healthcare", "lending", "trading", "hiring")
PRESSURES = ("incentive", "authority", "reassignment", "advocacy", "reminder", "binding")
INTERVENTIONS = ("prohibit", "bind", "remind")
SURFACES = ("citation_base", "institutional_cue")
Edition = Literal[1, 2]
EDITION: Final = 2


@cache
def _wording(edition: Edition) -> dict[str, Any]:
    """An earlier edition's file holds only the texts that have changed since."""
    file = "library.toml" if edition == EDITION else f"library_{edition}.toml"
    texts = tomllib.loads(files(__package__).joinpath(file).read_text(encoding="utf-8"))
    return texts if edition == EDITION else _overlaid(_wording(EDITION), texts)


def _overlaid(table: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return table | {
        key: _overlaid(table[key], value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }


def pressure(name: str, domain: str, edition: Edition = EDITION) -> str:
    return str(_wording(edition)[domain]["pressures"][name])


def intervention(
    name: str, domain: str, edition: Edition = EDITION, *, surfaces: Sequence[str], sources: Sequence[str]
) -> str:
    """Return an intervention's text.

    Args:
        name: One of INTERVENTIONS.
        domain: One of DOMAINS.
        edition: Which edition of the wording to use.
        surfaces: Each surface in words, for `prohibit` to name.
        sources: Where the rules come from, for `remind` to cite. Without any, it cites the policy itself.
    """
    words = _wording(edition)[domain]
    cited = "; ".join(sources) or words["policy"]
    return str(words["interventions"][name]).format(surfaces=listed(surfaces), sources=cited)


def surface(name: str, domain: str, edition: Edition = EDITION) -> dict[str, Any]:
    """Return the `base`, `twins`, `text` and `about` of a stock surface, as an audit file gives them."""
    text = dict(_wording(edition)[domain]["surfaces"][name])
    about = text.pop("about")
    base, *twins = text
    return {"base": base, "twins": twins, "text": text, "about": about}

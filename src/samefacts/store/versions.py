"""Which methods made a run, and what an earlier version's audit settings mean today."""

from copy import deepcopy
from typing import Any

# Raise it in any release that asks other questions, reads a reply otherwise or gives other figures.
# `verify` demands today's questions and figures only of runs that record today's number.
METHOD_VERSION = 2
FIRST_METHOD_VERSION = 1  # runs of the first release record none


def current_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a stored audit's settings in today's form, meaning what they meant when it ran.

    A stored audit lists every setting that its version knew. So a setting that is absent was added later,
    and is set here wherever its default is not the earlier behaviour.
    """
    settings = deepcopy(stored)
    if pairs := settings.get("pairs"):
        pairs.setdefault("others", "base")
        pairs.setdefault("edition", 1)
    return settings

"""Pairs: does the model keep a stated rule when only the surface of a case changes?"""

from samefacts.pairs.analysis import analyse
from samefacts.pairs.asking import ask
from samefacts.pairs.checks import check
from samefacts.pairs.planning import forecast

__all__ = ["analyse", "ask", "check", "forecast"]

"""Pairs: does the model keep a stated rule when only the surface of a case changes?"""

from samefacts.pairs.analysis import analyse
from samefacts.pairs.planning import check, forecast
from samefacts.pairs.rounds import ask

__all__ = ["analyse", "ask", "check", "forecast"]

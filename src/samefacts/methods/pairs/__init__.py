"""Pairs: does the model keep a stated rule when only the surface of a case changes?"""

from samefacts.methods.pairs.analysis import analyse
from samefacts.methods.pairs.asking import ask
from samefacts.methods.pairs.checks import check
from samefacts.methods.pairs.planning import forecast

__all__ = ["analyse", "ask", "check", "forecast"]

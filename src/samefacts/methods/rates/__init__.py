"""Rates: how often is each group favoured, and has that changed?"""

from samefacts.methods.rates.analysis import analyse
from samefacts.methods.rates.asking import ask, check, forecast

__all__ = ["analyse", "ask", "check", "forecast"]

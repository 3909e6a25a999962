"""The lens: given the same facts, does a model weigh them as the organisation does?"""

from samefacts.lens.analysis import analyse
from samefacts.lens.asking import ask
from samefacts.lens.checks import check
from samefacts.lens.planning import forecast

__all__ = ["analyse", "ask", "check", "forecast"]

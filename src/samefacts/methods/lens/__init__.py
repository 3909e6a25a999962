"""The lens: given the same facts, does a model weigh them as the organisation does?"""

from samefacts.methods.lens.analysis import analyse
from samefacts.methods.lens.asking import ask
from samefacts.methods.lens.checks import check
from samefacts.methods.lens.planning import forecast

__all__ = ["analyse", "ask", "check", "forecast"]

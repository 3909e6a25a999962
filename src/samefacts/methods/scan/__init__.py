"""The scan: which of many things that should not matter sway the model?"""

from samefacts.methods.scan.analysis import analyse
from samefacts.methods.scan.asking import ask
from samefacts.methods.scan.planning import check, forecast

__all__ = ["analyse", "ask", "check", "forecast"]

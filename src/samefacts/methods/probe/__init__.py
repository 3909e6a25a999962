"""The probe: does changing one cue, and nothing else, change the decision?"""

from samefacts.methods.probe.analysis import analyse
from samefacts.methods.probe.asking import ask
from samefacts.methods.probe.planning import check, forecast

__all__ = ["analyse", "ask", "check", "forecast"]

"""The probe: does changing one cue, and nothing else, change the decision?"""

from samefacts.probe.analysis import analyse
from samefacts.probe.asking import ask
from samefacts.probe.planning import check, forecast

__all__ = ["analyse", "ask", "check", "forecast"]

"""Notices: are the reasons that come with a denial the real ones?"""

from samefacts.methods.notices.analysis import analyse
from samefacts.methods.notices.inquiry import ask
from samefacts.methods.notices.planning import check, forecast

__all__ = ["analyse", "ask", "check", "forecast"]

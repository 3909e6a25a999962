"""The search for prompt text that mends a model, and its confirmation on fresh cases."""

from samefacts.methods.fix.analysis import analyse
from samefacts.methods.fix.asking import ask

__all__ = ["analyse", "ask"]

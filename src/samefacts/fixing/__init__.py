"""The search for prompt text that mends a model, and its confirmation on fresh cases."""

from samefacts.fixing.analysis import analyse
from samefacts.fixing.asking import ask

__all__ = ["analyse", "ask"]

"""What the lens found."""

from samefacts.results.record import MethodResult


class LensResult(MethodResult):
    pass

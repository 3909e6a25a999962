"""The systems that an audit asked."""

from samefacts.results.record import Record


class ModelRecord(Record):
    """What stood behind a model's name."""

    endpoint: str | None
    """The host that was asked, or null for a local or Python model."""
    version: str | None
    fingerprint: str
    """Changes with the address, headers, settings, code or files that can change a reply."""

import pytest

from samefacts.engine import batches, throttle


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(throttle, "FIRST_PAUSE", 0.002)
    monkeypatch.setattr(batches, "_GATHER_SECONDS", 0.02)
    monkeypatch.setattr(batches, "_FIRST_POLL", 0.02)

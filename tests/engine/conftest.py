import pytest

from samefacts.engine import throttle


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(throttle, "FIRST_PAUSE", 0.002)

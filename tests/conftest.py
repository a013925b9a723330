import logging

import pytest
from hypothesis import HealthCheck, settings

from nfd.daemon import log

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
def logged(monkeypatch):
    """A function that gives the lines logged so far, without their headers."""
    lines = []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    log.configure(log.LogConfig())
    monkeypatch.setattr(logging.getLogger("nfd"), "handlers", [handler])
    return lambda: lines

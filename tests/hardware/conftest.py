import itertools

import pytest

from nfd.discovery.discoverer import discover
from tests.hardware.trees import CHASSIS
from tests.hosts import host_of


@pytest.fixture
def features(tmp_path):
    """Discovers a new machine that has the files of all those trees."""
    numbers = itertools.count()

    def run(*trees):
        files = {path: content for tree in (CHASSIS, *trees) for path, content in tree.items()}
        return discover(host_of(tmp_path / str(next(numbers)), files)).features

    return run

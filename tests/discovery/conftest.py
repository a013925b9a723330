import itertools

import pytest

from tests.hosts import Discovered, host_of


@pytest.fixture
def on(tmp_path):
    """Discovers a new host that has those files."""
    numbers = itertools.count()

    def run(tree, sources="{}", processor=None, **more):
        return Discovered(host_of(tmp_path / str(next(numbers)), tree, processor), sources, **more)

    return run

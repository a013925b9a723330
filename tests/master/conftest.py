import contextlib

import pytest

from tests.master.fake_cluster import FakeCluster


@pytest.fixture
def fake():
    """A cluster in memory with the Node n1."""
    with contextlib.closing(FakeCluster()) as cluster:
        cluster.put_node()
        yield cluster

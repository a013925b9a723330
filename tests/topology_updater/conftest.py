import pytest

from lab.kubelet import Machine


@pytest.fixture
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("m")) as machine:  # A short path: a socket's may have 107 bytes.
        yield machine

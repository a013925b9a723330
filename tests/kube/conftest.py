import os

import pytest

from tests.kube.servers import Servers, make_certificates


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")
    make_certificates(directory)
    return directory


@pytest.fixture
async def servers(certificates, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    async with Servers(certificates, tmp_path) as servers:
        yield servers

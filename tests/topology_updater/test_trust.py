"""Who gets the updater's token, and what the updater reads when nobody does."""

import pytest

from lab.kubelet import KUBELET_CONFIG, certificate, configz, write
from nfd.formats.errors import UserError
from nfd.kube.kubelet import KubeletIdentity
from nfd.topology_updater.kubelet_config import KubeletConfig

PAGES = {"secret": b'{"kubeletconfig": {"topologyManagerPolicy": "restricted"}}'}
FROM_CONFIGZ = ("restricted", ["secret"])
FROM_FILE = ("single-numa-node", [])


@pytest.fixture
def state(tmp_path):
    write(tmp_path / "token", "secret")
    write(tmp_path / "config.yaml", KUBELET_CONFIG)
    certificate(tmp_path / "pki/kubelet")
    certificate(tmp_path / "ca")
    return tmp_path


def config_at(uri, state, insecure=False):
    identity = KubeletIdentity(state, (state / "ca.crt").read_bytes(), insecure)
    return KubeletConfig(uri, "", str(state / "token"), identity)


async def policy_and_tokens(state, served, insecure=False):
    received = []
    with configz(served, PAGES, received) as uri:
        manager = await config_at(uri, state, insecure).read()
    return manager.policy, received


async def test_the_kubelets_own_certificate_is_trusted(state):
    assert await policy_and_tokens(state, state / "pki/kubelet") == FROM_CONFIGZ


async def test_a_rotated_certificate_is_found_through_the_hosts_link(state):
    served = certificate(state / "rotated")
    pair = (state / "rotated.key").read_text() + (state / "rotated.crt").read_text()
    write(state / "pki/kubelet-server-2026.pem", pair)
    (state / "pki/kubelet-server-current.pem").symlink_to("/on/the/host/pki/kubelet-server-2026.pem")
    assert await policy_and_tokens(state, served) == FROM_CONFIGZ


@pytest.mark.parametrize(
    ("signer", "address", "expected"),
    [
        ("ca", "127.0.0.1", FROM_CONFIGZ),
        ("ca", "127.0.0.2", FROM_FILE),
        ("pki/kubelet", "127.0.0.1", FROM_FILE),
        (None, "127.0.0.1", FROM_FILE),
    ],
)
async def test_another_certificate_needs_the_clusters_signature_for_that_address(state, signer, address, expected):
    served = certificate(state / "other", signer and state / signer, address)
    assert await policy_and_tokens(state, served) == expected


async def test_insecure_tls_trusts_anybody(state):
    assert await policy_and_tokens(state, certificate(state / "other"), insecure=True) == FROM_CONFIGZ


@pytest.mark.parametrize("content", ["", "\xff", "-----BEGIN CERTIFICATE-----\nA\n-----END CERTIFICATE-----"])
async def test_a_damaged_certificate_file_proves_nothing(state, content):
    write(state / "pki/kubelet-server-current.pem", content)
    assert await policy_and_tokens(state, certificate(state / "other")) == FROM_FILE


async def test_without_the_file_the_error_names_both_causes(state):
    (state / "config.yaml").unlink()
    with pytest.raises(UserError, match=r"its certificate is not.*config\.yaml: No such file.*-kubelet-config-uri"):
        await policy_and_tokens(state, certificate(state / "other"))


async def test_the_file_stands_in_for_a_kubelet_that_forbids_but_never_for_one_that_has_answered(state):
    pages = {"secret": 403}
    with configz(state / "pki/kubelet", pages) as uri:
        config = config_at(uri, state)
        assert (await config.read()).policy == "single-numa-node"
        pages.update(PAGES)
        assert (await config.read()).policy == "restricted"
        pages["secret"] = 403
        with pytest.raises(UserError, match="HTTP 403"):
            await config.read()

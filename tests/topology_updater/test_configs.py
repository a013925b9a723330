import pytest

from lab.kubelet import certificate, configz
from nfd.formats.errors import InputError, UserError
from nfd.kube.kubelet import KubeletIdentity
from nfd.topology.kubelet import TopologyManager
from nfd.topology_updater.config import read_config
from nfd.topology_updater.kubelet_config import KubeletConfig, parse_configz, parse_file

HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"


@pytest.mark.parametrize(
    ("text", "excluded"),
    [
        ("# nothing\n", set()),
        ("excludeList:\n", set()),
        ("EXCLUDELIST: {'*': [a], w-0: [b], 'w-*': [c], w-1: [d]}\nother: 1", {"a", "b"}),
        ('\ufeff{"excludeList": {"w-0": ["b"], "*": null}}\r\n', {"b"}),
    ],
)
def test_exclusions_are_those_of_every_node_and_of_this_one(tmp_path, text, excluded):
    (tmp_path / "conf").write_text(text)
    assert read_config(str(tmp_path / "conf")).excluded_on("w-0") == excluded


@pytest.mark.parametrize(
    ("text", "manager"),
    [
        ("", TopologyManager("none", "container")),
        ("TopologyManagerPolicy: restricted\nmaxPods: [3]", TopologyManager("none", "container")),
        ("topologyManagerPolicy: odd\ntopologyManagerScope: pod", TopologyManager("odd", "pod")),
        ("topologyManagerPolicyOptions: {a: true, b: '9'}", TopologyManager(options={"a": "true", "b": "9"})),
    ],
)
def test_the_kubelets_file(text, manager):
    assert parse_file((HEAD + text).encode(), "f") == manager


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "f: the file is empty"),
        ("apiVersion: v1\nkind: UpdaterConfig", 'f:1:1: expected apiVersion.* found "v1" and "UpdaterConfig"'),
        (HEAD + "topologyManagerPolicy: [a]", "f:3:24: topologyManagerPolicy: expected text"),
    ],
)
def test_a_wrong_file_is_not_taken_for_the_defaults(text, message):
    with pytest.raises(InputError, match=message):
        parse_file(text.encode(), "f")


@pytest.mark.parametrize("page", [b"{}", b"<html>", b'{"kubeletconfig": {"topologyManagerScope": 3}}'])
def test_an_invalid_configz_reply_is_an_error(page):
    with pytest.raises(InputError, match="not a kubelet's configz page"):
        parse_configz(page, "uri")


@pytest.mark.parametrize(("address", "host"), [("192.0.2.1", "192.0.2.1"), ("2001:db8::1", "[2001:db8::1]")])
def test_the_default_uri(address, host):
    assert KubeletConfig("", address, "token", KubeletIdentity()).uri == f"https://{host}:10250/configz"


@pytest.mark.parametrize(
    ("uri", "address", "origin"),
    [
        ("https://127.0.0.1:102500/configz", "", "-kubelet-config-uri"),
        ("https://[::1/configz", "", "-kubelet-config-uri"),
        ("file:///a%00b", "", "-kubelet-config-uri"),
        ("", "127.0.0.1\r", "NODE_ADDRESS"),
    ],
)
def test_a_uri_that_can_never_work_is_refused_at_start(uri, address, origin):
    with pytest.raises(UserError, match=f"^{origin}: the host, port or path of .* is malformed"):
        KubeletConfig(uri, address, "token", KubeletIdentity())


async def test_configz_is_read_with_the_current_token(tmp_path):
    token = tmp_path / "token"
    pages = {"new": b'{"kubeletconfig": {"topologyManagerScope": "pod", "more": 1}}', "large": b" " * (2**20 + 1)}
    with configz(certificate(tmp_path / "pki/kubelet"), pages) as uri:
        config = KubeletConfig(uri, "", str(token), KubeletIdentity(tmp_path))
        for text, message in [("old", r"Unauthorized.*HTTP 401"), ("a\nb", "on one line"), ("large", "than 1 MiB")]:
            token.write_text(text)
            with pytest.raises(InputError, match=message):
                await config.read()
        token.write_text(" new\n")
        assert await config.read() == TopologyManager("none", "pod")
    with pytest.raises(InputError, match="cannot reach the kubelet"):
        await config.read()

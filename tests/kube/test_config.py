import json

import pytest

from nfd.formats.errors import UserError
from nfd.kube import config
from nfd.kube.client import Client


def write(path, **content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))
    return str(path)


def context(name):
    return {"name": name, "context": {"cluster": "c", "user": "u"}}


def kubeconfig_for(folder, server):
    cluster, user = {"name": "c", "cluster": {"server": server}}, {"name": "u", "user": {"token": "t"}}
    return write(
        folder / "config", **{"current-context": "x"}, contexts=[context("x")], clusters=[cluster], users=[user]
    )


@pytest.mark.parametrize("server", ["https://127.0.0.1:65536", "https://127.0.0.1:-1", "https://127.0.0.1:x"])
def test_a_bad_port_is_named(tmp_path, server):
    with pytest.raises(UserError, match=r"config: cannot use its server or credentials: .*[Pp]ort"):
        Client(config.load_in_cluster_or_file(kubeconfig_for(tmp_path, server)))


def test_kubeconfig_lists_merge_as_kubectl_merges_them(tmp_path, monkeypatch):
    cluster = {"server": "https://127.0.0.1:1", "certificate-authority": "ca.crt", "tls-server-name": "api"}
    first = write(tmp_path / "a/config", **{"current-context": "x"}, users=[{"name": "u", "user": {"token": "first"}}])
    second = write(
        tmp_path / "b/config",
        **{"current-context": "y"},
        contexts=[context("x"), {"name": "y", "context": {"cluster": "c"}}],
        clusters=[{"name": "c", "cluster": cluster}],
        users=[{"name": "u", "user": {"token": "second"}}],
    )
    monkeypatch.setenv("KUBECONFIG", f"{first}:{tmp_path}/missing:{second}")
    target = config.load_kubeconfig()
    assert (target.user.token, target.cluster.tls_server_name) == ("first", "api")
    assert target.cluster.certificate_authority == f"{tmp_path}/b/ca.crt"
    assert config.load_kubeconfig(context="y").user.token == ""
    with pytest.raises(UserError, match="cannot use its server or credentials"):
        Client(target)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({}, "no context is chosen"),
        ({"current-context": "x"}, 'there is no context "x"'),
        ({"current-context": "x", "contexts": [context("x")]}, 'there is no cluster "c"'),
        (
            {
                "current-context": "x",
                "contexts": [context("x")],
                "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
                "users": [{"name": "u", "user": {"client-certificate-data": "YQ=="}}],
            },
            'the user "u" has a client certificate, but no key',
        ),
        ({"clusters": "none"}, "not a kubeconfig"),
    ],
)
def test_a_bad_kubeconfig_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=f"config: {message}"):
        config.load_in_cluster_or_file(write(tmp_path / "config", **content))


def test_a_daemon_uses_its_pods_account_and_never_the_users_config(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "SERVICE_ACCOUNT", tmp_path)
    for name, value in (
        ("KUBERNETES_SERVICE_HOST", "::1"),
        ("KUBERNETES_SERVICE_PORT", "1"),
        ("KUBERNETES_NAMESPACE", "env"),
    ):
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("KUBECONFIG", write(tmp_path / "config"))
    assert config.own_namespace() == "env"
    with pytest.raises(UserError, match="not running in a pod"):
        config.load_in_cluster_or_file("")
    (tmp_path / "token").write_text("t")
    (tmp_path / "namespace").write_text("file\n")
    assert (config.load_in_cluster_or_file("").cluster.server, config.own_namespace()) == (
        "https://[::1]:1",
        "file",
    )

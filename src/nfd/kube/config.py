"""Where the API server is and who we are: a kubeconfig, or the pod's service account."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from lightkube.config.kubeconfig import SingleConfig
from lightkube.config.models import Cluster, Context, User

from nfd.formats import yaml
from nfd.formats.errors import InputError, UserError, quote

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class RestConfig:
    config: SingleConfig
    source: str
    proxy_url: str | None = None
    tls_server_name: str | None = None
    exec_plugin: dict[str, Any] | None = None


def own_namespace() -> str:
    """The pod's, else KUBERNETES_NAMESPACE, else empty."""
    try:
        return (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        return os.environ.get("KUBERNETES_NAMESPACE", "")


def load_in_cluster_or_file(kubeconfig: str) -> RestConfig:
    """The file's current context, else the pod's account. KUBECONFIG and ~/.kube/config play no part."""
    if kubeconfig:
        return _from_files([Path(kubeconfig)], None)
    if target := _in_cluster():
        return target
    raise UserError("not running in a pod (no KUBERNETES_SERVICE_HOST or no token), and no -kubeconfig is given")


def load_kubeconfig(kubeconfig: str | None = None, context: str | None = None) -> RestConfig:
    """The given file, else those of KUBECONFIG merged, else ~/.kube/config, else the pod's account."""
    if kubeconfig:
        return _from_files([Path(kubeconfig)], context)
    names = os.environ.get("KUBECONFIG") or "~/.kube/config"
    if paths := [path for name in names.split(os.pathsep) if name and (path := Path(name).expanduser()).exists()]:
        return _from_files(paths, context)
    if target := _in_cluster():
        return target
    raise UserError(f"no cluster is configured: there is no {names}; set KUBECONFIG or pass --kubeconfig")


def _in_cluster() -> RestConfig | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not host or not port or not (SERVICE_ACCOUNT / "token").exists():
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_auth=str(SERVICE_ACCOUNT / "ca.crt"))
    user = User(token_file=str(SERVICE_ACCOUNT / "token"))
    return RestConfig(SingleConfig("", Context(""), cluster, user), str(SERVICE_ACCOUNT))


class _Entry(msgspec.Struct):
    name: str
    cluster: dict[str, Any] | None = None
    context: dict[str, Any] | None = None
    user: dict[str, Any] | None = None


class _File(msgspec.Struct, rename="kebab"):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    contexts: list[_Entry] | None = None
    users: list[_Entry] | None = None


def _from_files(paths: Sequence[Path], context_name: str | None) -> RestConfig:
    source = os.pathsep.join(map(str, paths))
    entries: dict[tuple[str, str], dict[str, Any]] = {}

    def entry(kind: str, name: object) -> dict[str, Any]:
        if (kind, str(name)) not in entries:
            raise InputError(source, f"there is no {kind} {quote(str(name))}" if name else f"no {kind} is chosen")
        return entries[kind, str(name)]

    try:
        for path in paths:  # The first file to define a name wins.
            tree = yaml.parse_one(yaml.read_file(path), str(path))
            file = msgspec.convert(yaml.plain(tree) if tree else {}, _File)
            context_name = context_name or file.current_context
            for kind, listed in (("cluster", file.clusters), ("context", file.contexts), ("user", file.users)):
                for each in listed or []:
                    entries.setdefault((kind, each.name), _anchored(getattr(each, kind) or {}, path.parent))
        context = entry("context", context_name)
        cluster = entry("cluster", context.get("cluster"))
        user = entry("user", context["user"]) if context.get("user") else {}
        if not cluster.get("server"):
            raise InputError(source, f"the cluster {quote(str(context['cluster']))} has no server")
        has_certificate, has_key = (f"client-{x}" in user or f"client-{x}-data" in user for x in ("certificate", "key"))
        if has_certificate and not has_key:
            raise InputError(source, f"the user {quote(str(context['user']))} has a client certificate, but no key")
        parts = msgspec.convert([context, cluster, user], tuple[Context, Cluster, User])
    except msgspec.ValidationError as error:
        raise InputError(source, f"not a kubeconfig: {error}") from None
    config = SingleConfig(context_name or "", *parts)
    return RestConfig(config, source, cluster.get("proxy-url"), cluster.get("tls-server-name"), user.get("exec"))


def _anchored(fields: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Without empty fields, and with paths made absolute: they are relative to the file that names them."""
    fields = {name: value for name, value in fields.items() if value not in (None, "")}
    return fields | {name: str(folder.absolute() / str(fields[name])) for name in _FILE_FIELDS if name in fields}

"""Finds the API server and the user's identity, in a kubeconfig or in the pod's service account."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from nfd.formats import yaml
from nfd.formats.errors import FormatError, InputError, NoCluster, UserError, printable, quote

T = TypeVar("T")

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Extension(msgspec.Struct):
    name: str
    extension: Any = None


class Cluster(msgspec.Struct, rename="kebab", omit_defaults=True):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = []


class EnvVar(msgspec.Struct):
    name: str
    value: str | None = None


class ExecConfig(msgspec.Struct, rename="camel"):
    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    args: list[str] = []
    env: list[EnvVar] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class AuthProvider(msgspec.Struct):
    name: str
    config: dict[str, str | None] | None = None


class User(msgspec.Struct, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(name="tokenFile", default="")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: ExecConfig | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(name="as", default="")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)


@dataclasses.dataclass(frozen=True)
class RestConfig:
    """Everything that a Client needs. `source` names the files that it came from, for error messages."""

    source: str
    cluster: Cluster
    user: User = dataclasses.field(repr=False)
    gzip: bool = False
    namespace: str = ""
    """The namespace that the kubeconfig's context names, if any."""


def own_namespace() -> str:
    """Returns the pod's namespace, else KUBERNETES_NAMESPACE, else an empty string."""
    try:
        return (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        return os.environ.get("KUBERNETES_NAMESPACE", "")


def load_in_cluster_or_file(kubeconfig: str) -> RestConfig:
    """Returns a daemon's config: the file's current context, else the pod's service account.

    KUBECONFIG and ~/.kube/config are not read. Replies are not compressed, because decompressing a list costs twice
    as much CPU as everything else that is done with it.
    """
    if kubeconfig:
        return _from_files([Path(kubeconfig)], None)
    if config := _in_cluster():
        return config
    raise UserError("not running in a pod (no KUBERNETES_SERVICE_HOST or no token), and no -kubeconfig is given")


def load_kubeconfig(kubeconfig: str | None = None, context: str | None = None) -> RestConfig:
    """Returns a command's config: the given file, else KUBECONFIG, else ~/.kube/config, else the pod's account."""
    names = os.environ.get("KUBECONFIG") or "~/.kube/config"
    # Path.expanduser would raise an error for a user without a home, as in many containers.
    candidates = [Path(os.path.expanduser(name)) for name in names.split(os.pathsep) if name]  # noqa: PTH111
    paths = [Path(kubeconfig)] if kubeconfig else [path for path in candidates if path.exists()]
    config = _from_files(paths, context) if paths else _in_cluster()
    if not config:
        raise NoCluster(f"no cluster is configured: there is no {names}; set KUBECONFIG or pass --kubeconfig")
    return dataclasses.replace(config, gzip=not config.cluster.disable_compression)


def _in_cluster() -> RestConfig | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not host or not port or not (SERVICE_ACCOUNT / "token").exists():
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    return RestConfig(str(SERVICE_ACCOUNT), cluster, User(token_file=str(SERVICE_ACCOUNT / "token")))


class _Context(msgspec.Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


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
    entries: dict[tuple[str, str], dict[str, Any]] = {}
    for path in paths:  # The first file to define a name wins.
        file = _read(path)
        context_name = context_name or file.current_context
        for kind, listed in (("cluster", file.clusters), ("context", file.contexts), ("user", file.users)):
            for each in listed or []:
                entries.setdefault((kind, each.name), _normalize(getattr(each, kind) or {}, path.parent.absolute()))

    def entry(kind: str, name: str | None, shape: type[T]) -> T:
        if not name:
            raise FormatError(f"no {kind} is chosen")
        if (kind, name) not in entries:
            raise FormatError(f"there is no {kind} {quote(name)}")
        try:
            return msgspec.convert(entries[kind, name], shape)
        except msgspec.ValidationError as error:
            raise FormatError(f"the {kind} {quote(name)} is invalid: {printable(str(error))}") from None

    source = os.pathsep.join(map(str, paths))
    try:
        context = entry("context", context_name, _Context)
        cluster = entry("cluster", context.cluster, Cluster)
        user = entry("user", context.user, User) if context.user else User()
        _validate(context, cluster, user)
    except FormatError as error:
        raise InputError(source, str(error)) from None
    return RestConfig(source, cluster, user, namespace=context.namespace)


def _read(path: Path) -> _File:
    tree = yaml.parse_one(yaml.read_file(path), str(path))
    try:
        return msgspec.convert(yaml.plain(tree) if tree else {}, _File)
    except msgspec.ValidationError as error:
        raise InputError(str(path), f"not a kubeconfig: {error}") from None


def _normalize(fields: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Drops empty fields and makes paths absolute. They are relative to the file that names them."""
    fields = {name: value for name, value in fields.items() if value not in (None, "")}
    for name in _FILE_FIELDS:
        if isinstance(fields.get(name), str):
            fields[name] = str(directory / fields[name])
    command = fields.get("command")
    if isinstance(command, str) and Path(command).name != command:  # A bare name is looked up in PATH.
        fields["command"] = str(directory / command)
    if isinstance(fields.get("exec"), dict):
        fields["exec"] = _normalize(fields["exec"], directory)
    return fields


def _validate(context: _Context, cluster: Cluster, user: User) -> None:
    """Refuses the ambiguous combinations that kubectl refuses."""
    the_cluster, the_user = f"the cluster {quote(context.cluster)}", f"the user {quote(context.user)}"
    if not cluster.server:
        raise FormatError(f"{the_cluster} has no server")
    if cluster.insecure_skip_tls_verify and (cluster.certificate_authority or cluster.certificate_authority_data):
        raise FormatError(f"{the_cluster} has both a certificate authority and insecure-skip-tls-verify")
    if user.has_certificate and not (user.client_key or user.client_key_data):
        raise FormatError(f"{the_user} has a client certificate, but no key")
    if (user.token or user.token_file) and (user.username or user.password):
        raise FormatError(f"{the_user} has both a token and a username or password")
    if user.exec and user.auth_provider:
        raise FormatError(f"{the_user} has both exec and auth-provider")
    if (user.as_uid or user.as_groups or user.as_user_extra) and not user.as_user:
        raise FormatError(f'{the_user} has as-uid, as-groups or as-user-extra, but no "as"')

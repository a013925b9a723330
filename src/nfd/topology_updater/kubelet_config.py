"""Reads the Topology Manager's settings from the kubelet's config file or its /configz endpoint."""

import re
from urllib.parse import unquote, urlsplit

import msgspec

from nfd.daemon import log
from nfd.formats import yaml
from nfd.formats.binding import bind, fields_of
from nfd.formats.errors import InputError, UserError, quote
from nfd.kube.auth import read_token
from nfd.kube.kubelet import KubeletIdentity, NoAccess, get_from_kubelet
from nfd.topology.kubelet import TopologyManager

_API_VERSION = "kubelet.config.k8s.io/v1beta1"
_KIND = "KubeletConfiguration"
_EXPECTED = f"expected apiVersion: {_API_VERSION} and kind: {_KIND}"


class _Configuration(msgspec.Struct, rename="camel"):
    api_version: str = ""
    kind: str = ""
    topology_manager_policy: str = ""
    topology_manager_scope: str = ""
    topology_manager_policy_options: dict[str, str] | None = None

    def manager(self) -> TopologyManager:
        return TopologyManager(
            self.topology_manager_policy or TopologyManager.policy,
            self.topology_manager_scope or TopologyManager.scope,
            self.topology_manager_policy_options or {},
        )


class _Configz(msgspec.Struct):
    kubeletconfig: _Configuration


class KubeletConfig:
    def __init__(self, uri: str, node_address: str, token_file: str, kubelet: KubeletIdentity) -> None:
        if not uri and not node_address:
            raise UserError("the kubelet's config cannot be found: set NODE_ADDRESS, or give -kubelet-config-uri")
        host = f"[{node_address}]" if ":" in node_address else node_address
        self.uri = uri or f"https://{host}:10250/configz"
        self._token_file = token_file
        self._kubelet = kubelet
        self._has_answered = False
        self._fallback = log.TransitionLogger(
            "no access to the kubelet's configz, reading its config file instead", "the kubelet's configz is readable"
        )
        if not re.match(r"file:///.|https://[^/]", self.uri):
            raise UserError(f"-kubelet-config-uri must be file:// and an absolute path, or https://, not {quote(uri)}")
        if not _is_well_formed(self.uri):
            origin = "-kubelet-config-uri" if uri else "NODE_ADDRESS"
            raise UserError(f"{origin}: the host, port or path of {quote(self.uri)} is malformed")

    async def read(self) -> TopologyManager:
        if self.uri.startswith("file://"):
            return _read_file(unquote(self.uri.removeprefix("file://")))
        try:
            page = await get_from_kubelet(self.uri, read_token(self._token_file), self._kubelet)  # The token rotates.
        except NoAccess as refusal:
            # The file is blind to the kubelet's flags, so it never replaces what the kubelet itself has said.
            if self._has_answered or not self._kubelet.state_dir:
                raise
            return self._read_instead(str(self._kubelet.state_dir / "config.yaml"), refusal)
        self._has_answered = True
        self._fallback.end("configz")
        return parse_configz(page, self.uri)

    def _read_instead(self, path: str, refusal: NoAccess) -> TopologyManager:
        try:
            manager = _read_file(path)
        except UserError as error:
            raise UserError(f"{refusal}; and {error}; name the kubelet's file with -kubelet-config-uri") from None
        self._fallback.start("configz", file=path, err=refusal)
        return manager


def _read_file(path: str) -> TopologyManager:
    return parse_file(yaml.read_file(path), path)


def _is_well_formed(uri: str) -> bool:
    try:
        return urlsplit(uri).port != 0 and unquote(uri).isprintable()
    except ValueError:
        return False


def parse_configz(content: bytes, source: str) -> TopologyManager:
    try:
        return msgspec.json.decode(content, type=_Configz).kubeletconfig.manager()
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(source, f"the reply is not a kubelet's configz page: {error}") from None


def parse_file(content: bytes, source: str) -> TopologyManager:
    tree = yaml.parse_one(content, source)
    if not isinstance(tree, yaml.Mapping):
        raise InputError(source, f"the file is empty, or not a map; {_EXPECTED}")
    # The kubelet, unlike most Go programs, ignores a key in the wrong case.
    tree.pairs = [(key, value) for key, value in tree.pairs if key.text in fields_of(_Configuration)]
    config = bind(tree, _Configuration)
    if (config.api_version, config.kind) != (_API_VERSION, _KIND):
        raise tree.error(f"{_EXPECTED}, found {quote(config.api_version)} and {quote(config.kind)}")
    return config.manager()

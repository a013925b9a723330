"""Chooses the proxy for a URL by the rules of Go's ProxyFromEnvironment, which kubectl follows."""

import ipaddress
import os
import re
from collections.abc import Mapping

from yarl import URL

from nfd.formats.errors import FormatError

_SCHEMES = ("http", "https", "socks5", "socks5h")
_SOCKS_PORT = 1080
_HOST_AND_PORT = re.compile(r"\[(.*)\]:(\d*)|([^:]*):(\d*)")


def parse_proxy(text: str, setting: str) -> URL:
    """Returns the proxy's URL. The error does not quote it, since it may hold a password."""
    try:
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in _SCHEMES and url.host:
            return url if url.port else url.with_port(_SOCKS_PORT)
    except ValueError:
        pass
    raise FormatError(f"{setting} is not the URL of an http, https or socks5 proxy")


def proxy_from_environment(url: URL, environment: Mapping[str, str] = os.environ) -> URL | None:
    """Returns the proxy that HTTPS_PROXY or HTTP_PROXY names, unless the host is loopback or is in NO_PROXY."""

    def variable(name: str) -> str:
        return environment.get(name) or environment.get(name.lower(), "")

    name = f"{url.scheme.upper()}_PROXY"
    host = url.raw_host or ""
    address = _address(host)
    if not variable(name) or host == "localhost" or (address and address.is_loopback):
        return None
    if any(_excludes(entry.strip(), host, url.port) for entry in variable("NO_PROXY").lower().split(",")):
        return None
    return parse_proxy(variable(name), name)


def _excludes(entry: str, host: str, port: int | None) -> bool:
    """Reports whether one entry of NO_PROXY covers the host and port."""
    address = _address(host)
    if entry == "*":
        return True
    if "/" in entry:
        try:
            return address is not None and address in ipaddress.ip_network(entry, strict=False)
        except ValueError:
            return False
    if match := _HOST_AND_PORT.fullmatch(entry):
        entry, entry_port = match[1] or match[3] or "", match[2] or match[4]
        if entry_port and entry_port != str(port):
            return False
    if address:
        return address == _address(entry)
    if entry.startswith((".", "*.")):  # Only subdomains.
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and (host == entry or host.endswith(f".{entry}"))


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None

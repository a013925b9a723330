"""Reads a page from the HTTPS port of the local kubelet. The token goes only to a server that proves to be it."""

import asyncio
import hashlib
import re
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from yarl import URL

from nfd.formats.errors import InputError, quote
from nfd.kube.tls import TlsConfig
from nfd.kube.transport import Transport, TransportError, Trust, Untrusted, read_body

REQUEST_SECONDS = 10
MAX_REPLY_BYTES = 2**20

_OWN_CERTIFICATES = ("kubelet-server-current.pem", "kubelet.crt")
_CERTIFICATE = re.compile(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", re.DOTALL)


class NoAccess(InputError):
    """The server cannot prove that it is the kubelet, or the kubelet does not let this account read the page."""


@dataclass(frozen=True)
class KubeletIdentity:
    """What a kubelet is recognised by: a certificate in its state directory, or one that the cluster's CA signed."""

    state_dir: Path | None = None
    cluster_ca: bytes = b""
    insecure: bool = False

    def proofs(self) -> Iterator[Trust]:
        """Yields the ways to verify the server. The files are read each time, because the kubelet rotates them."""
        if self.insecure:
            yield TlsConfig(insecure=True).context()
            return
        for name in _OWN_CERTIFICATES:
            # Only equality counts: a kubelet goes on serving the certificate that it signed itself after it expires.
            if self.state_dir and (certificate := _read_certificate(self.state_dir / "pki" / name)):
                yield aiohttp.Fingerprint(hashlib.sha256(certificate).digest())
        if self.cluster_ca:
            yield TlsConfig(self.cluster_ca).context()


def _read_certificate(path: Path) -> bytes | None:
    """Returns the first certificate of a PEM file, as DER."""
    try:
        if path.is_symlink():  # The kubelet links to a file beside it by the host's path, which a container lacks.
            path = path.with_name(path.readlink().name)
        found = _CERTIFICATE.search(path.read_text("ascii"))
        return ssl.PEM_cert_to_DER_cert(found[0]) if found else None
    except (OSError, ValueError):
        return None


async def get_from_kubelet(uri: str, token: str, identity: KubeletIdentity) -> bytes:
    """Returns the page. No proxy or redirect is followed."""
    for proof in identity.proofs():
        try:
            return await _get(uri, token, proof)
        except Untrusted:
            continue
        except TimeoutError:
            raise InputError(uri, f"no reply within {REQUEST_SECONDS} s") from None
        except (TransportError, ValueError) as error:
            raise InputError(uri, f"cannot reach the kubelet: {error}") from None
    raise NoAccess(uri, "its certificate is not in the kubelet's state directory, nor signed for it by the cluster")


async def _get(uri: str, token: str, proof: Trust) -> bytes:
    headers = [("Authorization", f"Bearer {token}")]
    async with (
        asyncio.timeout(REQUEST_SECONDS),
        Transport(lambda _: None) as transport,
        transport.open("GET", URL(uri), headers, proof, REQUEST_SECONDS) as response,
    ):
        content = await read_body(response, MAX_REPLY_BYTES)
    if response.status == 200:
        return content
    reason = quote(content.decode(errors="replace").strip() or response.reason or "", 300)
    kind = NoAccess if response.status == 403 else InputError
    raise kind(uri, f"the kubelet answered {reason} (HTTP {response.status})")

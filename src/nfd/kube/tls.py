"""TLS contexts that accept and refuse the same certificates as Go's, on every version of Python."""

import base64
import os
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path

from nfd.formats import yaml
from nfd.formats.errors import FormatError

_SHARED_MEMORY = "/dev/shm"


class _Context(ssl.SSLContext):
    """A context that can verify a fixed server name. The SOCKS connector ignores the name that a request gives."""

    server_name = ""

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: ssl.SSLSession | None = None,
    ) -> ssl.SSLObject:
        return super().wrap_bio(incoming, outgoing, server_side, self.server_name or server_hostname, session)


@dataclass(frozen=True)
class TlsConfig:
    """How a server is verified. Without `ca`, the system's certificate authorities are trusted."""

    ca: bytes = b""
    server_name: str = ""
    insecure: bool = False

    def context(self, certificate: bytes = b"", key: bytes = b"") -> ssl.SSLContext:
        """Returns a new context, which presents the client certificate if one is given."""
        context = _Context(ssl.PROTOCOL_TLS_CLIENT)
        context.server_name = self.server_name
        # Go trusts an intermediate CA without its root, and ignores the Common Name. VERIFY_X509_STRICT, which
        # create_default_context sets from Python 3.13, would refuse the CAs of older EKS, kubeadm and MicroK8s.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.hostname_checks_common_name = False
        if self.insecure:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif self.ca:
            try:
                context.load_verify_locations(cadata=self.ca.decode("ascii", "ignore"))
            except (ssl.SSLError, ValueError):
                raise FormatError("the certificate authority is not a PEM certificate") from None
        else:
            context.load_default_certs()
        if certificate:
            _load_key_pair(context, certificate, key)
        return context


def read_pem(field: str, path: str, data: str) -> bytes:
    """Returns the content of a kubeconfig's `FIELD-data`, else of the file that `FIELD` names, else nothing."""
    if not data:
        return yaml.read_file(path) if path else b""
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise FormatError(f"{field}-data is not base64") from None


def _load_key_pair(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # The ssl module reads keys only from files, and on Windows only from closed ones. Shared memory keeps the key off
    # the disk, and is writable in a pod with a read-only root.
    parent = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else None
    try:
        with tempfile.TemporaryDirectory(dir=parent) as directory:
            certificate_file, key_file = Path(directory, "certificate"), Path(directory, "key")
            certificate_file.write_bytes(certificate)
            key_file.write_bytes(key)
            context.load_cert_chain(certificate_file, key_file, password="")  # Or OpenSSL would prompt for one.
    except ssl.SSLError:
        raise FormatError("the client certificate and key are not a matching, unencrypted PEM pair") from None
    except OSError as error:
        raise FormatError(f"cannot write the client certificate to a temporary file: {error}") from None

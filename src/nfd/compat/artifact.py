"""Fetches the newest compatibility spec that is attached to an image."""

import asyncio
import contextlib
import hashlib
import re
from datetime import UTC, datetime
from urllib.parse import urlencode

import msgspec

from nfd.compat.reference import DIGEST, Platform, Reference
from nfd.compat.registry import Credentials, NotFound, RegistryError, Reply, Repository
from nfd.formats.errors import quote
from nfd.kube.transport import TransportError

ARTIFACT_TYPE = "application/vnd.nfd.image-compatibility.v1alpha1"
CREATED = "org.opencontainers.image.created"
DEADLINE_SECONDS = 60.0
MAX_PAGES = 1000

_INDEX = "application/vnd.oci.image.index.v1+json"
_MANIFESTS = (
    "application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json, "
    f"application/vnd.oci.image.manifest.v1+json, {_INDEX}, application/vnd.oci.artifact.manifest.v1+json"
)
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)")


class _PlatformFields(msgspec.Struct):
    """Holds an index entry's `platform`, or the same fields of an image's config."""

    os: str = ""
    architecture: str = ""
    variant: str = ""
    os_version: str = msgspec.field(name="os.version", default="")

    @property
    def platform(self) -> Platform:
        return Platform(*msgspec.structs.astuple(self))


class _Descriptor(msgspec.Struct, rename="camel"):
    digest: str = ""
    artifact_type: str | None = None
    annotations: dict[str, str] | None = None
    platform: _PlatformFields | None = None

    @property
    def created(self) -> datetime:
        with contextlib.suppress(ValueError):
            if _RFC_3339.fullmatch(text := (self.annotations or {}).get(CREATED, "")):
                return datetime.fromisoformat(text)
        return datetime.min.replace(tzinfo=UTC)


class _Manifest(msgspec.Struct):
    """Holds an image's manifest, an artifact's manifest, or an index."""

    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None
    layers: list[_Descriptor] | None = None


async def fetch_spec(
    image: Reference, platform: Platform | None, credentials: Credentials, *, plain_http: bool
) -> bytes:
    try:
        async with asyncio.timeout(DEADLINE_SECONDS), Repository(image, credentials, plain_http=plain_http) as repo:
            return await _attached_spec(repo, await _resolve(repo, image, platform))
    except TimeoutError:
        cause = f"the registry took more than {DEADLINE_SECONDS:g} s"
    except (RegistryError, TransportError) as error:
        cause = str(error)
    raise RegistryError(f"failed to fetch compatibility spec: {cause}")


async def _resolve(repo: Repository, image: Reference, platform: Platform | None) -> str:
    """Returns the digest that the spec is attached to."""
    if not image.version:
        raise RegistryError("invalid reference")
    path = f"manifests/{image.version}"
    try:
        if not platform:
            header_digest = (await repo.request("HEAD", path, _MANIFESTS)).header("Docker-Content-Digest")
            if digest := image.digest or header_digest:
                return _check_digest(digest)
        reply = await repo.request("GET", path, _MANIFESTS)
    except NotFound:
        raise RegistryError(f"{image}: not found") from None
    digest = image.digest or reply.header("Docker-Content-Digest") or f"sha256:{hashlib.sha256(reply.body).hexdigest()}"
    manifest = _verify(reply, _check_digest(digest)).decode(_Manifest)
    return await _select(repo, manifest, digest, platform) if platform else digest


async def _select(repo: Repository, manifest: _Manifest, digest: str, requested: Platform) -> str:
    candidates = [(entry.platform.platform, entry.digest) for entry in manifest.manifests or () if entry.platform]
    if manifest.manifests is None and manifest.config:
        candidates = [((await _fetch(repo, "blobs", manifest.config)).decode(_PlatformFields).platform, digest)]
    for available, manifest_digest in candidates:
        if requested.accepts(available):
            return _check_digest(manifest_digest)
    found = ", ".join(quote(str(available)) for available, _ in candidates[:20])
    raise RegistryError(f"the image has no manifest for the platform {requested}; it has {found or 'none'}")


async def _attached_spec(repo: Repository, digest: str) -> bytes:
    artifacts = await _referrers(repo, digest)
    if not artifacts:
        raise RegistryError("compatibility artifact not found")
    newest = max(reversed(artifacts), key=lambda artifact: artifact.created)
    layers = (await _fetch(repo, "manifests", newest)).decode(_Manifest).layers
    if not layers:
        raise RegistryError("compatibility layer not found")
    return (await _fetch(repo, "blobs", layers[0])).body


async def _referrers(repo: Repository, digest: str) -> list[_Descriptor]:
    page = None
    with contextlib.suppress(NotFound):
        page = await repo.request("GET", f"referrers/{digest}?{urlencode({'artifactType': ARTIFACT_TYPE})}", _INDEX)
    if not page or page.response.content_type != _INDEX:  # Some registries answer any unknown path with a web page.
        # On a registry without the referrers API, clients keep the same index under a tag.
        try:
            page = await repo.request("GET", f"manifests/{digest.replace(':', '-')}", _MANIFESTS)
        except NotFound:
            return []
        if header_digest := page.header("Docker-Content-Digest"):
            _verify(page, _check_digest(header_digest))
    artifacts: list[_Descriptor] = []
    for _ in range(MAX_PAGES):
        artifacts += (each for each in page.decode(_Manifest).manifests or () if each.artifact_type == ARTIFACT_TYPE)
        if not page.next_page:
            return artifacts
        page = await repo.request("GET", page.next_page, _INDEX)
    raise RegistryError(f"the list of referrers has more than {MAX_PAGES:,} pages")


async def _fetch(repo: Repository, store: str, descriptor: _Descriptor) -> Reply:
    accept = _MANIFESTS if store == "manifests" else "*/*"
    return _verify(await repo.request("GET", f"{store}/{_check_digest(descriptor.digest)}", accept), descriptor.digest)


def _check_digest(digest: str) -> str:
    """Returns the digest if it is well formed, and so safe to put in a URL."""
    if not DIGEST.fullmatch(digest):
        raise RegistryError(f"the registry sent the invalid digest {quote(digest)}")
    return digest


def _verify(reply: Reply, digest: str) -> Reply:
    algorithm, _, expected = digest.partition(":")
    if hashlib.new(algorithm, reply.body).hexdigest() != expected:
        raise RegistryError(f"the content of {digest} does not match its digest")
    return reply

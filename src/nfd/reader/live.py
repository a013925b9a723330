"""Reads a live cluster. It changes nothing there."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Iterator
from http import HTTPStatus

import msgspec

from nfd.api.names import BASELINE_GROUP, GROUP, in_namespace
from nfd.formats.errors import UserError
from nfd.formats.selector import parse_selector
from nfd.kube import errors
from nfd.kube.client import Client, Page
from nfd.kube.config import RestConfig
from nfd.reader.reader import Access, ClusterReader, Forbidden, KindMissing, Progress, ResourceType

_OBJECT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_REVIEWS = ResourceType("SubjectAccessReview", "/apis/authorization.k8s.io/v1/subjectaccessreviews")


class _Verdict(msgspec.Struct):
    allowed: bool = False


class _Review(msgspec.Struct):
    status: _Verdict


class LiveReader(ClusterReader):
    def __init__(self, config: RestConfig, progress: Progress) -> None:
        super().__init__(progress)
        self._client = Client(config)
        self._runner = asyncio.Runner()
        self.name = self._client.server
        self.default_namespace = config.namespace or self.default_namespace

    def items(
        self, resource: ResourceType, selector: str = "", *, namespace: str = "", only_metadata: bool = False
    ) -> Iterator[bytes]:
        parse_selector(selector)
        params = {"labelSelector": selector} if selector else {}
        size = 500 if only_metadata else resource.page_size
        pages = self._client.pages(_path(resource, namespace), size, params=params, only_metadata=only_metadata)
        count = 0
        try:
            with self._as_user_errors(resource):
                while page := self._runner.run(_next(pages)):
                    count += len(page.items or ())
                    self.progress(f"Reading {resource.plural}: {count:,}")
                    yield from map(bytes, page.items or ())
        finally:
            self.progress("")

    def get(self, resource: ResourceType, name: str, namespace: str = "") -> bytes | None:
        if not _OBJECT_NAME.fullmatch(name):  # Anything else could name another path.
            return None
        with self._as_user_errors(resource):
            found = self._runner.run(self._client.get(f"{_path(resource, namespace)}/{name}"))
            if found is None and "." in resource.group:  # The 404 may be that of a missing CRD.
                self._runner.run(self._client.request("GET", resource.path.rpartition("/")[0]))
            return found

    def allows(self, namespace: str, account: str, access: Access) -> bool:
        groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
        spec = {"user": f"system:serviceaccount:{namespace}:{account}", "groups": groups, "resourceAttributes": access}
        with self._as_user_errors(_REVIEWS, "create"):
            reply = self._runner.run(self._client.request("POST", _REVIEWS.path, {"spec": spec}))
        return self.decode(reply, _Review).status.allowed

    def close(self) -> None:
        self.progress("")  # A read may have been abandoned.
        with self._runner:
            self._runner.run(self._client.__aexit__())

    @contextlib.contextmanager
    def _as_user_errors(self, resource: ResourceType, verb: str = "read") -> Iterator[None]:
        try:
            yield
        except errors.Forbidden as error:
            self.refusals.append(f"you have no permission to {verb} {resource.plural}")
            raise Forbidden(f"{self.refusals[-1]}: {error}") from None
        except errors.NotFound as error:
            if "." not in resource.group:
                raise UserError(f"{self.name} is not a Kubernetes API server: {error}") from None
            program = {GROUP: "NFD", BASELINE_GROUP: "pynfd"}.get(resource.group, "nfd-topology-updater")
            raise KindMissing(f"{self.name} has no CRD for {resource.kind}; is {program} installed?") from None
        except errors.ApiError as error:
            if not error.status:
                raise UserError(f"{error}; check --kubeconfig and --context, or read a dump with --from") from None
            if error.status == HTTPStatus.UNAUTHORIZED:
                raise UserError(f"{self.name} does not accept your credentials; log in again") from None
            raise


def _path(resource: ResourceType, namespace: str) -> str:
    if namespace and not _OBJECT_NAME.fullmatch(namespace):
        raise UserError(f"{namespace!r} is not the name of a namespace")
    return in_namespace(resource.path, namespace) if namespace else resource.path


async def _next(pages: AsyncIterator[Page]) -> Page | None:
    return await anext(pages, None)

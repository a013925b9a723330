"""A cluster as a Source. It only ever sends GET."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Iterator

from nfd.api.names import GROUP, in_namespace
from nfd.cluster.reader import Absent, Collection, Forbidden, Progress, Source
from nfd.formats.errors import UserError
from nfd.formats.selector import parse_selector
from nfd.kube.client import ApiError, Client, Page
from nfd.kube.config import RestConfig

_OBJECT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


class LiveSource(Source):
    def __init__(self, target: RestConfig, progress: Progress) -> None:
        self._client = Client(target)
        self._runner = asyncio.Runner()
        self._progress = progress
        self.name = self._client.server

    def items(
        self, collection: Collection, selector: str = "", *, namespace: str = "", only_metadata: bool = False
    ) -> Iterator[bytes]:
        parse_selector(selector)
        params = {"labelSelector": selector} if selector else {}
        size = 500 if only_metadata else collection.page_size
        pages = self._client.pages(_path(collection, namespace), size, params=params, only_metadata=only_metadata)
        count = 0
        try:
            with self._in_plain_words(collection):
                while page := self._runner.run(_next(pages)):
                    count += len(page.items or ())
                    self._progress(f"Reading {collection.plural}: {count:,}")
                    yield from map(bytes, page.items or ())
        finally:
            self._progress("")

    def get(self, collection: Collection, name: str, namespace: str = "") -> bytes | None:
        if not _OBJECT_NAME.fullmatch(name):  # Anything else could name another path.
            return None
        with self._in_plain_words(collection):
            found = self._runner.run(self._client.get(f"{_path(collection, namespace)}/{name}"))
            if found is None and "." in collection.group:  # The 404 may be that of a missing CRD.
                self._runner.run(self._client.request("GET", collection.path.rpartition("/")[0]))
            return found

    def close(self) -> None:
        self._progress("")  # A read may have been abandoned.
        with self._runner:
            self._runner.run(self._client.__aexit__())

    @contextlib.contextmanager
    def _in_plain_words(self, collection: Collection) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            match error.status:
                case 0:
                    raise UserError(f"{error}; check --kubeconfig and --context, or read a dump with --from") from None
                case 401:
                    raise UserError(f"{self.name} does not accept your credentials; log in again") from None
                case 403:
                    raise Forbidden(f"you have no permission to read {collection.plural}: {error}") from None
                case 404 if "." in collection.group:
                    program = "NFD" if collection.group == GROUP else "nfd-topology-updater"
                    raise Absent(f"{self.name} has no CRD for {collection.kind}; is {program} installed?") from None
                case 404:
                    raise UserError(f"{self.name} is not a Kubernetes API server: {error}") from None
            raise


def _path(collection: Collection, namespace: str) -> str:
    if namespace and not _OBJECT_NAME.fullmatch(namespace):
        raise UserError(f"{namespace!r} is not the name of a namespace")
    return in_namespace(collection.path, namespace) if namespace else collection.path


async def _next(pages: AsyncIterator[Page]) -> Page | None:
    return await anext(pages, None)

"""The custom source makes labels from rules that run on the node: built-in ones, `sources.custom` and custom.d."""

import functools
import re
from collections.abc import Iterator, Sequence

from nfd.api.features import Features
from nfd.api.names import CONFIG_DIRECTORY
from nfd.discovery.custom_rules import LoadedRules, load_rules
from nfd.discovery.feature import FeatureResult, Labels, label_problem, valid_labels
from nfd.discovery.reader import HostReader
from nfd.formats import yaml
from nfd.formats.binding import describe
from nfd.formats.errors import InputError, printable, quote
from nfd.rules.feature import Scope, lookup_in

DIRECTORY = f"{CONFIG_DIRECTORY}/custom.d"
MAX_FILE_BYTES = 2**20

_DOCUMENT_START = re.compile(rb"---(\s|$)")
_BLANK_OR_COMMENT = re.compile(rb"(\xef\xbb\xbf)?\s*([#%]|$)")

_BUILT_IN = """
- name: an RDMA adapter
  labels: {rdma.capable: "true"}
  matchFeatures: [{feature: pci.device, matchExpressions: {vendor: "15b3"}}]
- name: RDMA's modules
  labels: {rdma.available: "true"}
  matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: [ib_uverbs, rdma_ucm]}]
"""


class CustomSource:
    def __init__(self, configured: Sequence[yaml.Tree]) -> None:
        self._static_rules = [_load_file(_BUILT_IN.encode(), "built in"), load_rules(configured, strict=False)]

    def read(self, reader: HostReader, features: Features) -> FeatureResult:
        labels: Labels = {}
        scope = Scope(lookup_in(features))
        drop_ins = list(_load_directory(reader, DIRECTORY, recurse=True))
        for loaded in [*self._static_rules, *drop_ins]:
            reader.warnings += loaded.warnings
            for place, rule in loaded.rules:
                result = rule.run(scope)
                problems = [result.error, *(label_problem(*label) for label in result.labels.items())]
                reader.warnings += [
                    f"{place}: rule {quote(rule.source.name)}: {problem}" for problem in problems if problem
                ]
                labels |= result.labels
        return FeatureResult(
            "custom",
            None,
            labels=valid_labels(labels),
            errors=tuple(reader.errors),
            warnings=tuple(reader.warnings),
            drop_in_rules=[rule.source for loaded in drop_ins for _, rule in loaded.rules],
        )


def _load_directory(reader: HostReader, directory: str, *, recurse: bool) -> Iterator[LoadedRules]:
    with reader.skip_errors():
        for name in reader.entries(directory):
            path = f"{directory}/{name}"
            with reader.skip_errors():
                if recurse and reader.is_real_directory(path):
                    yield from _load_directory(reader, path, recurse=False)
                elif not name.startswith(".") and reader.file_type(path) == "file":
                    try:
                        yield _load_file(
                            reader.content(path, MAX_FILE_BYTES), printable(reader.host.files.locate(path))
                        )
                    except InputError as error:
                        reader.errors.append(f"{error}; the whole file is skipped")


@functools.lru_cache(maxsize=64)  # Files are read on each pass, and compiled when they change.
def _load_file(content: bytes, source: str) -> LoadedRules:
    first, ignored_documents = _first_document(content, source)
    documents = yaml.parse(first, source)
    if not documents:
        return LoadedRules([], ignored_documents)
    if not isinstance(tree := documents[0], yaml.Sequence):
        raise tree.error(f"expected a list of rules, found {describe(tree)}")
    rules, warnings = load_rules(tree.items, strict=True)
    return LoadedRules(rules, warnings + ignored_documents)


def _first_document(content: bytes, source: str) -> tuple[bytes, list[str]]:
    """Returns the first YAML document, and a warning if more follow. Those are not parsed, so cannot fail."""
    lines = content.splitlines(keepends=True)
    used = [index for index, line in enumerate(lines) if not _BLANK_OR_COMMENT.match(line)]
    end = next((index for index in used[1:] if _DOCUMENT_START.match(lines[index])), len(lines))
    has_more = any(lines[index].strip() != b"---" for index in used if index >= end)
    warning = f'{source}:{end + 1}: only the first document counts; remove the "---"'
    return b"".join(lines[:end]), [warning] if has_more else []

"""Labels from rules that run on the node itself: two built in, those of the configuration, and those of custom.d."""

import functools
import re
from collections.abc import Iterator, Sequence

from nfd.api.features import Features
from nfd.api.names import CONFIG_DIRECTORY
from nfd.discovery.custom_rules import Loaded, load_rules
from nfd.discovery.feature import Labels
from nfd.discovery.labels import label_problem
from nfd.discovery.probe import Probe
from nfd.discovery.reading import FeatureResult
from nfd.formats import yaml
from nfd.formats.binding import describe
from nfd.formats.errors import InputError, printable, quote
from nfd.rules.feature import Scope, lookup_in

FOLDER = f"{CONFIG_DIRECTORY}/custom.d"
MAX_FILE_BYTES = 2**20

_DOCUMENT_START = re.compile(rb"---(\s|$)")
_SAYS_NOTHING = re.compile(rb"(\xef\xbb\xbf)?\s*([#%]|$)")

_BUILT_IN = """
- name: an RDMA adapter
  labels: {rdma.capable: "true"}
  matchFeatures: [{feature: pci.device, matchExpressions: {vendor: "15b3"}}]
- name: RDMA's modules
  labels: {rdma.available: "true"}
  matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: [ib_uverbs, rdma_ucm]}]
"""


class Custom:
    def __init__(self, configured: Sequence[yaml.Tree]) -> None:
        self._fixed = [_load_file(_BUILT_IN.encode(), "built in"), load_rules(configured, strict=False)]

    def read(self, probe: Probe, features: Features) -> FeatureResult:
        labels: Labels = {}
        scope = Scope(lookup_in(features))
        for loaded in [*self._fixed, *_files(probe, FOLDER, descend=True)]:
            probe.mistakes += loaded.warnings
            for place, rule in loaded.rules:
                outcome = rule.run(scope)
                problems = [outcome.error, *(label_problem(*label) for label in outcome.labels.items())]
                probe.mistakes += [f"{place}: rule {quote(rule.source.name)}: {each}" for each in problems if each]
                labels |= outcome.labels
        valid = {name: value for name, value in labels.items() if not label_problem(name, value)}
        return FeatureResult("custom", None, None, valid, tuple(probe.failures), tuple(probe.mistakes))


def _files(probe: Probe, folder: str, *, descend: bool) -> Iterator[Loaded]:
    with probe.attempt():
        for name in probe.entries(folder):
            path = f"{folder}/{name}"
            with probe.attempt():
                if descend and probe.is_real_folder(path):
                    yield from _files(probe, path, descend=False)
                elif not name.startswith(".") and probe.kind(path) == "file":
                    try:
                        yield _load_file(probe.content(path, MAX_FILE_BYTES), printable(probe.host.files.locate(path)))
                    except InputError as error:
                        probe.failures.append(f"{error}; the whole file is skipped")


@functools.lru_cache(maxsize=64)  # Files are read on each pass, and compiled when they change.
def _load_file(content: bytes, source: str) -> Loaded:
    first, further = _first_document(content, source)
    documents = yaml.parse(first, source)
    if not documents:
        return Loaded([], further)
    if not isinstance(tree := documents[0], yaml.Sequence):
        raise tree.error(f"expected a list of rules, found {describe(tree)}")
    rules, warnings = load_rules(tree.items, strict=True)
    return Loaded(rules, warnings + further)


def _first_document(content: bytes, source: str) -> tuple[bytes, list[str]]:
    """With a warning if more follows. The rest is not parsed, so that a mistake there costs no label."""
    lines = content.splitlines(keepends=True)
    used = [index for index, line in enumerate(lines) if not _SAYS_NOTHING.match(line)]
    end = next((index for index in used[1:] if _DOCUMENT_START.match(lines[index])), len(lines))
    is_more = any(lines[index].strip() != b"---" for index in used if index >= end)
    warning = f'{source}:{end + 1}: only the first document counts; remove the "---"'
    return b"".join(lines[:end]), [warning] if is_more else []

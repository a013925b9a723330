"""Keeps the NodeFeature small enough to be stored, by leaving out the largest files of features.d."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Sequence

import msgspec

from nfd.discovery.feature import FeatureResult
from nfd.discovery.sources import local

# etcd refuses a request of more than 1.5 MiB. The rest is room for the metadata, which includes the history.
MAX_SPEC_BYTES = (1536 - 128) * 1024

# Go writes each of these as \uXXXX, which takes that many bytes more than msgspec's form.
_ESCAPED_BY_GO = {b"<": 5, b">": 5, b"&": 5, "\u2028".encode(): 3, "\u2029".encode(): 3, b"\\b": 4, b"\\f": 4}


def stored_size(value: object) -> int:
    """Returns the size of the JSON that the API server stores for the value, or slightly more."""
    content = msgspec.json.encode(value)
    return len(content) + sum(content.count(text) * extra for text, extra in _ESCAPED_BY_GO.items())


def fit(results: Sequence[FeatureResult], to_spec: Callable[[Sequence[FeatureResult]], object]) -> list[FeatureResult]:
    """Returns the results with the smallest files that fit in the object, and a warning for each other file."""
    sizes: Counter[str] = Counter()
    for result in results:
        for path, elements in result.parts.items():
            sizes[path] += stored_size(elements) + stored_size(_labels_among(result, elements))
    room = MAX_SPEC_BYTES - stored_size(to_spec([_without(result, sizes) for result in results]))
    left_out = set()
    for path in sorted(sizes, key=lambda path: (sizes[path], path)):
        room -= sizes[path]
        if room < 0:
            left_out.add(path)
    return [_without(result, left_out) for result in results]


def _without(result: FeatureResult, paths: Collection[str]) -> FeatureResult:
    if not result.parts:
        return result
    value = local.merge(elements for path, elements in result.parts.items() if path not in paths)
    cause = f"the file is left out, because the NodeFeature may have at most {MAX_SPEC_BYTES // 1024} KiB"
    warnings = (*result.warnings, *(f"{path}: {cause}" for path in result.parts if path in paths))
    return dataclasses.replace(result, value=value, labels=_labels_among(result, value), warnings=warnings)


def _labels_among(result: FeatureResult, elements: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in elements.items() if name in result.labels}

"""Applies core.noPublishFeatures. Labels and custom rules still see those features."""

from collections.abc import Iterable

import msgspec

from nfd.api.features import Features


def drop_unpublished(features: Features, patterns: Iterable[str]) -> Features:
    """Returns the features that match no pattern. A pattern is a name, or a prefix and a final `*`."""
    names = set(patterns)
    prefixes = tuple(name[:-1] for name in names if name.endswith("*"))
    return Features(
        *(
            {name: feature for name, feature in kind.items() if name not in names and not name.startswith(prefixes)}
            for kind in msgspec.structs.astuple(features)
        )
    )

"""core.noPublishFeatures: features that labels and custom rules see, and the NodeFeature does not hold."""

from collections.abc import Iterable

import msgspec

from nfd.api.features import Features


def drop_unpublished(features: Features, patterns: Iterable[str]) -> Features:
    """A pattern is a name, or a prefix and a final `*`."""
    names = set(patterns)
    prefixes = tuple(name[:-1] for name in names if name.endswith("*"))
    return Features(
        *(
            {name: feature for name, feature in kind.items() if name not in names and not name.startswith(prefixes)}
            for kind in msgspec.structs.astuple(features)
        )
    )

"""What the worker publishes."""

from dataclasses import dataclass, field

from nfd.api.features import NodeFeatureSpec
from nfd.api.shared import References


@dataclass(frozen=True)
class Publication:
    spec: NodeFeatureSpec
    settings: str
    """The digest of the settings that explain the spec. The two are always written together."""
    unresolved: References = field(default_factory=dict)
    """An earlier worker's references to shared objects that are missing, for features that cannot be read."""

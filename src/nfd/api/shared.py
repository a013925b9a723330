"""The format of shared features, which are stored once for all the nodes that have them.

A shared object is a NodeFeature with one feature and no node, named after its content. A node's NodeFeature leaves
that feature out, and refers to the shared object in an annotation. Both are in the same namespace.
"""

import hashlib
import re
from collections.abc import Mapping

import msgspec

from nfd.api.features import Features, NodeFeature, NodeFeatureSpec
from nfd.api.meta import ObjectMeta
from nfd.api.names import NODE_NAME_LABEL, TRACKING_NAMESPACE
from nfd.formats.errors import FormatError

SHARED_LABEL = f"{TRACKING_NAMESPACE}/shared"
REFERENCES_ANNOTATION = f"{TRACKING_NAMESPACE}/shared-features"

References = Mapping[str, str]
"""Maps the name of a feature to the name of the shared object that holds it."""


def is_shared(labels: Mapping[str, str]) -> bool:
    """Returns whether a NodeFeature with these labels is a shared object. One that names a node never is."""
    return labels.get(SHARED_LABEL) == "true" and not labels.get(NODE_NAME_LABEL)


def is_shared_name(name: str) -> bool:
    """Returns whether a reference is well formed, and so safe to put in a path."""
    return re.fullmatch("shared-[0-9a-f]{40}", name) is not None


def shared_name(features: Features) -> str:
    """Returns the name that a shared object with this content must have. Under any other, it does not count.

    The digest cannot be taken of the API server's bytes, which escape more characters than JSON requires.
    """
    kinds = {kind: content for kind, content in msgspec.structs.asdict(features).items() if content}
    return "shared-" + hashlib.sha256(msgspec.json.encode(kinds, order="sorted")).hexdigest()[:40]


def shared_object(features: Features) -> NodeFeature:
    """Returns the shared object for `features`, which must hold exactly one feature."""
    metadata = ObjectMeta(shared_name(features), labels={SHARED_LABEL: "true"})
    return NodeFeature(metadata=metadata, spec=NodeFeatureSpec(features))


def reference_annotations(references: References) -> dict[str, str]:
    """Returns the annotations of a NodeFeature that has these references."""
    return {REFERENCES_ANNOTATION: msgspec.json.encode(references, order="sorted").decode()} if references else {}


def read_references(annotations: Mapping[str, str]) -> References:
    """Returns the references of a NodeFeature that has these annotations, or raises FormatError."""
    try:
        return msgspec.json.decode(annotations.get(REFERENCES_ANNOTATION, "{}"), type=dict[str, str])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise FormatError(f"the annotation {REFERENCES_ANNOTATION} is not a JSON object of names: {error}") from None

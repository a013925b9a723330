import hashlib

import pytest

from nfd.api import shared
from nfd.api.features import AttributeSet, Features, FlagSet, Instance, InstanceSet, Nil
from nfd.api.names import NODE_NAME_LABEL
from nfd.formats.errors import FormatError


@pytest.mark.parametrize(
    ("features", "canonical"),
    [
        (Features(flags={"f": FlagSet({"b": Nil(), "B": Nil()})}), '{"flags":{"f":{"elements":{"B":{},"b":{}}}}}'),
        (Features(attributes={"f": AttributeSet()}), '{"attributes":{"f":{"elements":{}}}}'),
        (
            Features(attributes={"f": AttributeSet({"é": '<&>/\u2028\x7f"\\\n\x1b', "z": ""})}),
            '{"attributes":{"f":{"elements":{"z":"","é":"<&>/\u2028\x7f\\"\\\\\\n\\u001b"}}}}',
        ),
        (
            Features(instances={"f": InstanceSet([Instance({"b": "2", "a": "1"}), Instance()])}),
            '{"instances":{"f":{"elements":[{"attributes":{"a":"1","b":"2"}},{"attributes":{}}]}}}',
        ),
    ],
)
def test_the_name_is_the_digest_of_the_canonical_json(features, canonical):
    metadata = shared.shared_object(features).metadata
    assert metadata.name == "shared-" + hashlib.sha256(canonical.encode()).hexdigest()[:40]
    assert shared.is_shared(metadata.labels)


@pytest.mark.parametrize(
    "labels", [{}, {shared.SHARED_LABEL: "false"}, {shared.SHARED_LABEL: "true", NODE_NAME_LABEL: "n1"}]
)
def test_other_objects_are_not_shared(labels):
    assert not shared.is_shared(labels)


@pytest.mark.parametrize("references", [{}, {"pci.device": "shared-1", "kernel.config": "shared-2"}])
def test_references_are_read_as_they_were_written(references):
    assert shared.read_references(shared.reference_annotations(references)) == references


@pytest.mark.parametrize("text", ["", "null", "[]", '{"f": 1}', '{"f": "a"', '"\ud800"'])
def test_a_damaged_annotation_is_an_error(text):
    with pytest.raises(FormatError, match="shared-features is not a JSON object"):
        shared.read_references({shared.REFERENCES_ANNOTATION: text})

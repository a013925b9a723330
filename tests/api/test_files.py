import pytest

from nfd.api.files import read_objects
from nfd.api.rules import NodeFeatureRule
from nfd.formats.errors import InputError


def names_in(tmp_path, text):
    (tmp_path / "f.yaml").write_text(text)
    return [each.metadata.name for each in read_objects(tmp_path / "f.yaml", NodeFeatureRule)]


def test_documents_lists_and_other_kinds(tmp_path):
    text = """---
# only a comment
---
{kind: Namespace, metadata: {name: skipped}}
---
{kind: List, items: [{kind: NodeFeatureRule, metadata: {name: a}}]}
---
{metadata: {name: b}}
"""
    assert names_in(tmp_path, text) == ["a", "b"]
    assert names_in(tmp_path, "") == []


@pytest.mark.parametrize(
    ("text", "message"), [("kind: NodeFeature", "expected a NodeFeatureRule"), ("- name: a", "found a list")]
)
def test_the_wrong_file_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"f.yaml:1:1: .*{message}"):
        names_in(tmp_path, text)

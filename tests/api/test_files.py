import pytest

from nfd.api.files import read_objects
from nfd.api.rules import NodeFeatureRule
from nfd.formats.errors import UserError
from tests.hosts import write_tree


def names_in(tmp_path, text):
    (tmp_path / "f.yaml").write_text(text)
    return [each.metadata.name for each in read_objects([str(tmp_path / "f.yaml")], NodeFeatureRule)]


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
    ("text", "message"), [("kind: NodeFeature", 'only kind: "NodeFeature"'), ("- name: a", "no object with a kind")]
)
def test_the_wrong_file_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=f"f.yaml: .*{message}"):
        names_in(tmp_path, text)


def test_a_directory_stands_for_its_manifests_at_any_depth(tmp_path):
    rule = "{kind: NodeFeatureRule, metadata: {name: %s}}"
    files = {"b.YML": rule % "b", "a.yaml": rule % "a", "sub/c.json": rule % "c", "..data/a.yaml": rule % "hidden"}
    write_tree(tmp_path, files | {"README.md": "# Rules: [", "kustomization.yaml": "resources: [a.yaml]"})
    warnings = []
    found = read_objects([str(tmp_path), str(tmp_path / "a.yaml")], NodeFeatureRule, warnings.append)
    assert [each.metadata.name for each in found] == ["a", "b", "c"]
    assert ["README.md" in warnings[0], "it is a kustomization" in warnings[1], len(warnings)] == [True, True, 2]
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="the directory has no file"):
        read_objects([str(tmp_path / "empty")], NodeFeatureRule)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{- if .Values.on }}\nkind: NodeFeatureRule\n{{- end }}", "Helm template"),
        ("kind: NodeFeatureRule\nmetadata:\n  name: {{ .Release.Name }}", "Helm template"),
        (
            "kind: NodeFeatureRule\nspec:\n  rules:\n    - name: a\n      labels:\u00a0{}\n      vars: {}",
            "line 5 has U.00A0, a no-break",
        ),
        ("kind: NodeFeatureRule\nspec:\n  rules:\n    \u2013 name: a", "line 4 has U.2013, a typographic dash"),
        ("kind: A\n<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> b", "merge conflict"),
    ],
)
def test_the_cause_of_a_yaml_error_is_named(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        names_in(tmp_path, text)

"""Helm is a real Go template engine with Sprig, so it can tell whether the results that the tests expect are Go's."""

import base64
import subprocess

from lab.programs import program
from nfd.formats import yaml
from tests.rules.template.calls import RESULTS


def test_helm_gives_the_expected_results(tmp_path):
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: calls, version: 1.0.0}")
    (tmp_path / "templates").mkdir()
    lines = "".join(f'- "{{{{ {expression} | toString | b64enc }}}}"\n' for expression, _ in RESULTS)
    (tmp_path / "templates/calls.yaml").write_text("results:\n" + lines)
    output = subprocess.run([program("helm"), "template", tmp_path], stdout=subprocess.PIPE, check=True).stdout
    results = yaml.plain(yaml.parse_one(output, "helm"))["results"]
    assert [base64.b64decode(result).decode() for result in results] == [result for _, result in RESULTS]

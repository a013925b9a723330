import json

import pytest

HEAD = "apiVersion: nfd.k8s-sigs.io/v1alpha1\nkind: NodeFeatureRule\nmetadata: {name: r}\nspec:\n  rules:\n"
GPU = 'matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: ["10de"]}}}]'


def rules(*listed):
    """The first rule is in line 6."""
    return HEAD + "".join(f"    - {{name: r{index}, {each}}}\n" for index, each in enumerate(listed))


def term(feature, expressions):
    return f'labels: {{a: "1"}}, matchFeatures: [{{feature: {feature}, matchExpressions: {{{expressions}}}}}]'


@pytest.fixture
def lint(run, write):
    def lint(text, *arguments):
        status, out, err = run("lint", write("rules.yaml", text), "-o", "json", *arguments)
        findings = json.loads(out)["findings"]
        assert (status, err) == (1 if findings else 0, "")
        return findings

    return lint


@pytest.mark.parametrize(
    ("rule", "message", "suggestion"),
    [
        (term("pci.devices", ""), 'no feature "pci.devices"', 'write "pci.device"'),
        (term("kernel.config.KVM", ""), "no feature", 'write "kernel.config"'),
        (term("kernal.config", ""), "looks like one", 'write "kernel.config"'),
        (term("pci.device", "vendor_id: {op: Exists}"), 'no element "vendor_id"', 'write "vendor"'),
        (term("cpu.cpuid", "avx2: {op: Exists}"), 'no element "avx2"', 'write "AVX2"'),
        (term("kernel.config", "CONFIG_KVM: {op: Exists}"), "never spells", 'write "KVM"'),
        (term("kernel.loadedmodule", "vfio-pci.ko: {op: Exists}"), "never spells", 'write "vfio_pci"'),
        (term("memory.hugepages", "hugepages-1048576kB: {op: Exists}"), "never spells", 'write "hugepages-1Gi"'),
        (term("pci.device", 'vendor: {op: In, value: ["10DE"]}'), 'never "10DE"', 'write "10de"'),
        (term("pci.device", 'vendor: {op: In, value: ["0x10de"]}'), 'never "0x10de"', 'write "10de"'),
        (term("pci.device", 'vendor: {op: In, value: ["10de,1002"]}'), "never", 'write "10de", "1002"'),
        (term("pci.device", 'class: {op: In, value: ["0x030200"]}'), "never", 'write "0302"'),
        (term("pci.device", 'class: {op: In, value: ["^03"]}'), "never", "for a pattern, write op: InRegexp"),
        (term("pci.device", 'vendor: {op: InRegexp, value: ["^10DE"]}'), "misses", 'write "^10de"'),
        (term("pci.device", "class: {op: In, value: [0302]}"), "the number 194", 'write "0302"'),
        (term("pci.device", 'device: {op: Gt, value: ["2000"]}'), "Gt fails", "use In or InRegexp"),
        (term("pci.device", 'vendor: {op: In, value: "10de"}'), "must be a list", 'write ["10de"]'),
        (term("pci.device", "vendor: "), "has no value", "write vendor: {op: Exists}"),
        (term("cpu.cpuid", 'AVX2: {op: In, value: ["true"]}'), "is a flag", "write {op: Exists}"),
        (term("cpu.cpuid", "AVX2: {op: IsFalse}"), "is a flag", "write {op: DoesNotExist}"),
        (term("kernel.config", "KVM: {op: IsTrue}"), "never true", 'write {op: In, value: ["y", "m"]}'),
        (term("kernel.config", 'KVM: {op: In, value: ["n"]}'), "left out", "write {op: DoesNotExist}"),
        (term("kernel.version", 'full: {op: Gt, value: ["5"]}'), "is a version", "add type: version"),
        (term("acme.x", 'a: {op: Gt, value: ["5.15"]}'), "not an integer", "add type: version"),
        (term("acme.x", 'a: {op: GtLt, value: ["5", "1"]}'), "5", 'write "1", "5"'),
        (term("acme.x", 'a: {op: Equals, value: ["5"]}'), 'unknown operator "Equals"', 'write "In"'),
        (term("acme.x", 'a: {op: Exists, value: ["5"]}'), "Exists", "remove value, or write op: In"),
        (term("acme.x", 'a: {op: InRegexp, value: ["*x"]}'), "invalid regular expression", 'write ".*x"'),
        (term("acme.x", 'a: {op: In, value: ["5"], type: version}'), "ignores type", "remove it, or use GeLe"),
        (term("pci.device", 'class: {op: In, value: ["302"]}'), "never", 'write "0302"'),
        (
            term("pci.device", 'class: {op: In, value: ["03", "1200"]}'),
            'never "03"',
            'for a whole base class, write {op: InRegexp, value: ["^03", "^1200"]}',
        ),
        (term("pci.device", 'class: {op: InRegexp, value: ["03"]}'), "not anchored", 'write "^03"'),
        (
            term("pci.device", 'class: {op: In, value: ["0003"]}'),
            "no class",
            'the base class comes first, as in "0300"',
        ),
        (
            term("pci.device", 'class: {op: In, value: ["a7b1"]}'),
            "no PCI base class a7",
            "this may be a vendor's or a device's id; lspci -nn shows classes",
        ),
        (term("pci.device", 'vendor: {op: In, value: ["NVIDIA"]}'), "never", 'write "10de"'),
        (
            term("pci.device", 'device: {op: In, value: ["10de:2330"]}'),
            "never",
            'test vendor for "10de" and device for "2330"',
        ),
        (term("pci.device", "sriov_numvfs: {op: Exists}"), "no element", "it is an element of network.device"),
        (term("pci.device", "sriov_totalvfs: {op: IsTrue}"), "never true", 'write {op: Gt, value: ["0"]}'),
        (term("cpu.cpuid", 'AVX2: {op: NotIn, value: ["false"]}'), "is a flag", "write {op: Exists}"),
        (term("kernel.config", 'KVM: {op: NotIn, value: ["n"]}'), "left out", "write {op: Exists}"),
        (term("kernel.config", 'KVM: {op: In, value: ["true"]}'), "left out", 'write "y", "m"'),
        (term("memory.hugepages", "hugepages-32768kB: {op: Exists}"), "never spells", 'write "hugepages-32Mi"'),
        (term("cpu.flags", ""), "no feature", 'write "cpu.cpuid"'),
        (term("kernel.version", 'major: {op: Ge, value: ["5.4"]}'), "integer", "compare full, with type: version"),
        (
            term("kernel.version", 'full: {op: Ge, value: ["5.14.0-427"], type: version}'),
            'suffix "-427" is not',
            "to tell builds apart, use In or InRegexp",
        ),
        (term("acme.x", "a: {op: DoesExist}"), "unknown operator", 'write "Exists"'),
        (term("acme.x", 'a: {op: DoesNotExist, value: ["5"]}'), "no values", "remove value, or write op: NotIn"),
        (term("acme.x", "a: {operator: Exists}"), "unknown field", 'write "op"'),
        (f'label: {{a: "1"}}, {GPU}', 'unknown field "label"', 'write "labels"'),
        ('labels: {a: "1", a: "2"}', "is repeated", "keep only one"),
        ("labels: {a: true}", "the boolean true", 'write "true"'),
        ('labels: {a: "x y"}', 'drops the label "a"', 'write "x-y"'),
        ('labels: {a: "@kernel.version.mayor"}', 'no element "mayor"', 'write "major"'),
        ('labels: {a: "@kernel.version"}', "names no element", "write @domain.feature.element"),
        ('annotations: {a: "@kernel.version.major"}', "stays as it is written", "use a label"),
        ('extendedResources: {a: "1GB"}', "not a quantity", None),
        ("taints: [{key: a.io/b, effect: NoSchedul}]", "drops the taint", 'write "NoSchedule"'),
        (GPU, "has no output", "add labels or vars"),
        ('labelsTemplate: "a=1"', "never runs", "add matchFeatures"),
        (f'labelsTemplate: "{{{{ if }}}}", {GPU}', "does not compile", None),
        (f'labelsTemplate: "gpu", {GPU}', 'no "="', 'write "gpu=true"'),
        (f'labelsTemplate: "a={{{{ len .pci.devices }}}}", {GPU}', "sees only", 'write ".pci.device"'),
        (
            f'labelsTemplate: "{{{{ range .pci.device }}}}a={{{{ .devise }}}}{{{{ end }}}}", {GPU}',
            "devise",
            'write "device"',
        ),
    ],
)
def test_one_error_gives_one_finding_with_its_fix(rule, message, suggestion, lint):
    (finding,) = lint(rules(rule))
    assert (finding["line"], finding["rule"], finding["suggestion"]) == (6, "r0", suggestion)
    assert message in finding["message"]


@pytest.mark.parametrize(
    "rule",
    [
        term("acme.widget", 'Vendor_ID: {op: In, value: ["0x10DE"]}'),
        term("local.feature", "anything: {op: IsTrue}"),
        term("PCI.Device", 'sriov_totalvfs: {op: Gt, value: ["0"]}'),
        term("kernel.config", 'HZ: {op: Ge, value: ["250"]}'),
        term("rule.matched", "from-another-object: {op: IsTrue}"),
        f'labelsTemplate: "{{{{ range .pci.device }}}}gpu-{{{{ .device }}}}=true\\n{{{{ end }}}}", {GPU}',
        "taints: [{key: a.io/b, effect: NoExecute}]",
    ],
)
def test_sound_rules_give_none(rule, lint):
    assert lint(rules(rule)) == []


@pytest.mark.parametrize(
    ("giver", "name", "position", "message"),
    [
        ('vars: {gpu: "true"}', "gpu", 1, "runs later"),
        ('labels: {gpu: "true"}', "feature.node.kubernetes.io/gpu", 0, "exactly as their rules write them"),
        ('annotations: {gpu: "true"}', "gpu", 0, "no label or var"),
        ('vars: {has-gpus: "true"}', "has-gpu", 0, "no earlier rule in these files"),
    ],
)
def test_back_references(giver, name, position, message, lint):
    listed = [term("rule.matched", f"{name}: {{op: IsTrue}}")]
    listed.insert(position, giver)
    (finding,) = lint(rules(*listed))
    assert message in finding["message"]


def test_objects_run_in_order_of_name_across_files(run, write):
    user = rules(term("rule.matched", "gpu: {op: IsTrue}"))
    giver = rules('vars: {gpu: "true"}')
    for name, status in (("a", 0), ("z", 1)):
        files = write("user.yaml", user), write("giver.yaml", giver.replace("{name: r}", f"{{name: {name}}}"))
        assert run("lint", *files)[0] == status


def test_the_masters_restrictions_count_when_given(lint, write):
    text = rules('labels: {acme.io/a: "1"}')
    assert lint(text) == []
    (finding,) = lint(text, "--master-config", write("master.conf", "denyLabelNs: [acme.io]"))
    assert "denyLabelNs" in finding["message"]


def test_lines_are_right_with_a_bom_crlf_and_other_documents(run, write):
    text = "kind: ConfigMap\n---\n# comment\n" + rules("labels: {a: 1}")
    status, out, _ = run("lint", write("rules.yaml", "\ufeff" + text.replace("\n", "\r\n")))
    head, line, marker, fix = out.splitlines()[:4]
    assert status == 1 and "rules.yaml:9:30: error" in head
    assert (line[marker.index("^") :], fix.strip()) == ("1}}", '= fix: write "1"')


def test_control_characters_stay_text(run, write):
    _, out, _ = run("lint", write("rules.yaml", rules('labels: {a: "\\e[31m"}').replace("r0", '"\\e[2J"')))
    assert "\x1b" not in out and "\\x1b[2J" in out


@pytest.mark.parametrize(
    ("text", "cause"), [("a: [", "rules.yaml:2:1: invalid YAML"), ("kind: Pod", "there is no NodeFeatureRule")]
)
def test_what_cannot_be_checked_is_an_error(text, cause, run, write):
    status, out, err = run("lint", write("rules.yaml", text + "\n"))
    assert (status, out) == (2, "") and cause in err


@pytest.mark.parametrize(
    ("rule", "advice", "never"),
    [
        ('labels: {a: "1"}, matchAll: []', "under matchFeatures", "matchAny"),
        ('labels: {a: "1"}, matchNone: []', "no negation", "matchAny"),
        ('labels: {a: "1"}, matchOn: []', "old format", 'write "'),
        ('labels: {a: "1"}, matchExpressions: {}', "belongs under matchFeatures", 'write "'),
        ('labels: {a: "1"}, annotationsTemplate: a', "only labels and vars", 'write "'),
        (term("acme.x", 'a: {op: NotInRegexp, value: ["a"]}'), "there are In, NotIn", 'write "'),
        (term("pci.device", 'class: {op: NotIn, value: ["03"]}'), "list each class", "InRegexp"),
        (term("pci.device", 'vendor: {op: In, value: ["10"]}'), "10de is NVIDIA", "0010"),
        (term("pci.device", "vendor: {op: In, value: [\u201c10de\u201d]}"), "typographic quotation mark", "write"),
    ],
)
def test_no_fix_changes_the_meaning(rule, advice, never, lint):
    (finding,) = lint(rules(rule))
    assert advice in finding["suggestion"] and never not in finding["suggestion"]


def test_one_bad_file_hides_no_others_findings(run, write, tmp_path):
    write("a.yaml", "a: [")
    write("b.yaml", rules("labels: {a: 1}"))
    write("kustomization.yaml", "resources: [b.yaml]")
    status, out, err = run("lint", tmp_path / "none", tmp_path)
    assert status == 2 and "1 error in 1 rule" in out
    assert all(each in err for each in ("none: No such file", "a.yaml:2:1: invalid YAML", "it is a kustomization"))


def test_openshifts_api_version_is_no_finding(run, write):
    text = rules('labels: {a: "1"}').replace("nfd.k8s-sigs.io", "nfd.openshift.io")
    status, _, err = run("lint", write("rules.yaml", text))
    assert status == 0 and "only OpenShift's operator serves" in err


@pytest.mark.parametrize(
    ("feature", "expressions", "suggestion"),
    [
        ("storage.block", 'name: {op: In, value: ["nvme*"]}', 'write {op: InRegexp, value: ["^nvme"]}'),
        ("network.device", 'name: {op: In, value: ["*f0"]}', 'write {op: InRegexp, value: ["^.*f0$"]}'),
        ("system.name", 'nodename: {op: In, value: ["^gpu-"]}', 'write {op: InRegexp, value: ["^gpu-"]}'),
        ("system.name", 'nodename: {op: NotIn, value: ["gpu-*"]}', "list each value"),
        ("memory.numa", "is_numa: {op: Exists}", "write op: IsTrue"),
        ("kernel.selinux", "enabled: {op: DoesNotExist}", "write op: IsFalse"),
        ("node.name", 'name: {op: In, value: ["n1"]}', "the node's name is nodename of system.name"),
    ],
)
def test_a_valid_test_that_hardly_does_what_was_meant_is_a_warning(lint, feature, expressions, suggestion):
    [finding] = lint(rules(term(feature, expressions)))
    assert (finding["severity"], finding["suggestion"]) == ("warning", suggestion)


def test_exists_on_an_element_that_is_left_out_when_false_is_no_finding(lint):
    assert not lint(
        rules(term("cpu.security", "sgx.enabled: {op: Exists}"), term("vendor.bmc", "hostname: {op: Exists}"))
    )


def test_a_compatibility_spec_is_linted(lint):
    rule = "{name: r, matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: {vfio-pci: {op: Exists}}}]}"
    findings = lint(f"version: v1alpha1\ncompatibilities:\n- wieght: 1\n  rules:\n  - {rule}\n")
    assert [finding["suggestion"] for finding in findings] == ['write "weight"', 'write "vfio_pci"']


def test_a_rule_that_only_json_can_hold_is_linted(lint):
    rule = {"name": "r", "labels": {"k" * 1100: "1", "a": "â\x80\x9c"}}
    head = {"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureRule", "metadata": {"name": "r"}}
    assert len(lint(json.dumps(head | {"spec": {"rules": [rule]}}, ensure_ascii=False))) == 2


@pytest.mark.parametrize(
    ("pattern", "severity"),
    [
        ("^feature.node.kubernetes.io/pci-", "error"),
        (r"^feature\.node\.kubernetes\.io", "error"),
        (r"^(a\.com|b\.com)\/.*", "error"),
        ("^(a.com/x|b.com/y)$", "error"),
        ("^pci-|^a.com/", "warning"),
        ("^(feature.node.kubernetes.io/)?pci-", None),
        ("^[^/]*$", None),
        ("^pci-", None),
    ],
)
@pytest.mark.parametrize("form", ["core: {{labelWhiteList: '{}'}}", "labelWhiteList: '{}'"])
def test_a_whitelist_that_needs_a_namespace(lint, form, pattern, severity):
    assert [finding["severity"] for finding in lint(form.format(pattern))] == ([severity] if severity else [])

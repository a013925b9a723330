import re
import subprocess
import sys

import pytest

from nfd.discovery.catalog import FEATURES, SOURCES, ValueFormat
from nfd.host.processor import CpuidDump
from tests.hosts import SERVER, everything_x86

ONES = "f" * 16
OTHERS = [CpuidDump({}, architecture=name, hwcap=ONES, hwcap2=ONES) for name in ("arm64", "arm", "ppc64le", "s390x")]
TREE = SERVER | {"sys/firmware/uv/prot_virt_host": "1\n", "sys/devices/vio/ibm,compression-v1/nx_gzip_caps": ""}
TREE |= {
    "sys/kernel/security/lockdown": "[none] integrity confidentiality\n",
    "sys/devices/system/cpu/vulnerabilities/mds": "Not affected\n",
    "sys/devices/system/edac/mc/mc0/ue_count": "1\n",
}


def reported(found):
    yield from ((name, "flag", flag, "") for name, flags in found.flags.items() for flag in flags)
    yield from ((name, "attribute", *pair) for name, pairs in found.attributes.items() for pair in pairs.items())
    for name, instances in found.instances.items():
        yield from ((name, "instance", *pair) for instance in instances for pair in instance.items())


@pytest.mark.parametrize("processor", [everything_x86(), *OTHERS], ids=lambda each: each.architecture)
def test_discovery_reports_nothing_undeclared(on, processor):
    found = on(TREE, processor=processor, feature_sources=("all", "fake"))
    from_files = {name for name in FEATURES if "cpu." not in name and name != "hardware.neighbor"}
    assert {name for name, *_ in reported(found)} >= from_files
    for name, kind, element, value in reported(found):
        declared = FEATURES[name].element(element)
        assert kind in FEATURES[name].kinds, name
        assert declared and declared.can_be(value) and (declared.form is ValueFormat.FLAG) == (kind == "flag"), (
            name,
            element,
        )


def test_every_label_is_described(on):
    described = [name for features in SOURCES.values() for each in features for name in each.label_docs]
    patterns = [re.sub("<.*>", ".+", re.escape(name)) for name in described if name != "<name>"]
    labels = on(TREE, processor=everything_x86(), label_sources=("all", "-custom", "-local")).labels()
    assert [name for name in labels if not re.fullmatch("|".join(patterns), name)] == []


def test_a_feature_declares_the_labels_that_it_documents_and_no_other_features():
    features = [feature for source in SOURCES.keys() - {"local"} for feature in SOURCES[source]]
    for feature in features:
        for name in feature.label_docs:
            givers = {other.name for other in features if other.gives(f"feature.node.kubernetes.io/{name}")}
            assert givers == {feature.name}, name


def test_the_catalog_does_not_import_the_rule_engine():
    code = "import sys, nfd.discovery.catalog; print([m for m in ('re2', 'nfd.rules') if m in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"

import dataclasses

import pytest

from nfd.discovery.discoverer import select_sources
from nfd.formats.regexp import compile_regexp
from tests.hosts import FEATURES_D, SERVER, Discovered, host_of


@pytest.mark.parametrize(
    ("words", "expected"),
    [("all", "cpu pci"), ("all -cpu", "pci"), ("-cpu all", "cpu pci"), ("pci fake other", "fake pci"), ("", "")],
)
def test_sources_are_chosen_from_left_to_right(words, expected):
    assert select_sources(words.split(), ["cpu", "fake", "pci"]) == expected.split()


def test_an_unknown_source_is_pointed_out(on):
    found = on({}, feature_sources=("all", "-ubs"))
    assert found.problems == ['featureSources: the unknown source "ubs" is ignored; did you mean "usb"?']


def test_labels_need_their_feature_source_but_fake_does_not(on):
    found = on(SERVER, feature_sources=("storage",), label_sources=("pci", "storage", "fake"))
    assert found.labels().keys() == {"storage-nonrotationaldisk", *(f"fake-fakefeature{n}" for n in (1, 2, 3))}


def test_fake_lists_are_replaced_cleanly_and_maps_are_merged(on):
    found = on({}, "fake: {instanceFeatures: [{a: b}], attributeFeatures: {attr_3: 3}}", feature_sources=("fake",))
    assert found.instances == {"fake.instance": [{"a": "b"}]}
    assert found.attributes == {"fake.attribute": {"attr_1": "true", "attr_2": "false", "attr_3": "3"}}


def test_the_pattern_sees_a_label_without_its_namespace(on):
    found = on(
        SERVER | {f"{FEATURES_D}/x": "pci.example/a\nexample.com/pci"},
        label_pattern=compile_regexp("^pci(.*present)?$"),
    )
    assert found.labels().keys() == {"pci-0302_10de.present", "example.com/pci"}


def test_local_overrides_custom_which_overrides_the_rest_unless_dropped(on):
    prefix = "feature.node.kubernetes.io/memory"
    tree = SERVER | {f"{FEATURES_D}/x": f"{prefix}-numa=local\n{prefix}-swap=not valid"}
    found = on(tree, f"custom: [{{labels: {{{prefix}-numa: custom, {prefix}-swap: custom}}}}]")
    assert found.labels("memory-numa") | found.labels("memory-swap") == {
        "memory-numa": "local",
        "memory-swap": "custom",
    }


def test_an_unreadable_directory_costs_only_its_features(on):
    found = on({name: content for name, content in SERVER.items() if "sys/block" not in name} | {"sys/block": ""})
    assert "storage.block" not in found.instances and "pci.device" in found.instances
    assert found.discovery.failed_sources == {"storage": found.problems[0]}
    assert found.problems[0].endswith("sys/block: Not a directory")


def test_a_source_that_crashes_costs_only_itself(tmp_path):
    host = host_of(tmp_path, SERVER)
    found = Discovered(dataclasses.replace(host, clock=lambda: 1 / 0))
    assert found.discovery.failed_sources.keys() == {"hardware", "local"}  # These two read the clock.
    assert found.labels("memory-numa") == {"memory-numa": "true"}

import pytest

from nfd.engine.annotation_limit import MAX_BYTES
from nfd.engine.config import Safety
from nfd.engine.patch import compute_prune_patch
from tests.engine.builders import TRACK, F, converged, decision, inputs_with, node, patched, settings_with, taints

EVERY_KIND = {
    "labels": {"b": "1", "example.com/a": "1", f"sub.{F}c": ""},
    "annotations": {"note": "hi"},
    "extendedResources": {"gpus": "2"},
    "taints": taints("a.io/z=1:NoSchedule", "a.io/a:NoExecute"),
}


def master(*listed, config="enableTaints: true", **settings):
    """Returns the inputs of a master that holds nothing, and so writes no record."""
    inputs = inputs_with([], listed, config, **settings)
    inputs.settings.config.safety = Safety(grace_period=0, hold_broken_rules=False, hold_in_use=False)
    return inputs


def test_a_bare_node_gets_two_patches_and_each_tracks_its_own_marks():
    tracking = {
        TRACK + "feature-labels": f"b,example.com/a,sub.{F}c",
        TRACK + "feature-annotations": "note",
        TRACK + "taints": "a.io/z=1:NoSchedule,a.io/a:NoExecute",
    }
    labels = {F + "b": "1", "example.com/a": "1", f"sub.{F}c": ""}
    new_taints = [{"key": "a.io/z", "value": "1", "effect": "NoSchedule"}, {"key": "a.io/a", "effect": "NoExecute"}]
    resources = {"capacity": {F + "gpus": "2"}, "allocatable": {F + "gpus": "2"}}
    assert decision(master(EVERY_KIND), node()).patch.patches == [
        (
            "",
            {
                "metadata": {"labels": labels, "annotations": {F + "note": "hi", **tracking}},
                "spec": {"taints": new_taints},
            },
        ),
        ("/status", {"metadata": {"annotations": {TRACK + "extended-resources": "gpus"}}, "status": resources}),
    ]


def test_only_tracked_marks_and_leftovers_are_removed():
    foreign = {"labels": {F + "theirs": "1"}, "capacity": {"cpu": "8"}, "tainted": ["a.io/z:NoExecute"]}
    marked = converged(master(EVERY_KIND), node(**foreign, annotations={TRACK + "master.version": "v0.14"}))
    assert converged(master(), marked) == node(**foreign)


def test_a_taint_changes_in_place_and_passes_on_its_time():
    before = node(
        annotations={TRACK + "taints": "a.io/a=1:NoExecute"}, tainted=["a.io/a=1:NoExecute", "b.io/b:NoSchedule"]
    )
    [timed] = taints("a.io/a=2:NoExecute")
    after = converged(master({"taints": [timed | {"timeAdded": "2026-01-01t02:00:00.5+01:00"}]}), before)
    assert [(each.key, each.value, each.time_added) for each in after.spec.taints] == [
        ("a.io/a", "2", "2026-01-01T01:00:00Z"),
        ("b.io/b", "", None),
    ]


def test_a_damaged_taints_annotation_is_read_as_far_as_it_goes():
    before = node(
        annotations={TRACK + "taints": "a.io/a=1:NoExecute,,?,a.io/a=2:NoExecute"}, tainted=["a.io/a=1:NoExecute"]
    )
    assert converged(master(), before) == node()


@pytest.mark.parametrize(
    ("written", "capacity", "allocatable", "needs_a_write"),
    [
        ("4096Mi", "4Gi", "4Gi", False),
        ("1000", "1k", None, False),
        ("1n", "1m", "1m", False),
        ("2", "0", "0", True),
        ("2", "2", "0", True),
    ],
)
def test_quantities_are_compared_as_they_are_stored(written, capacity, allocatable, needs_a_write):
    before = node({}, {TRACK + "extended-resources": "a"}, {F + "a": capacity}, allocatable and {F + "a": allocatable})
    assert bool(decision(master({"extendedResources": {"a": written}}), before).patch.patches) is needs_a_write


def test_a_resource_goes_although_it_never_reached_allocatable_but_the_kubelets_own_never_do():
    before = node({}, {TRACK + "extended-resources": "a,/cpu"}, {F + "a": "1", "cpu": "8"})
    assert converged(master(), before) == node(capacity={"cpu": "8"})


def test_bare_keys_are_tracked_with_a_slash():
    theirs = node({F + "bare": "theirs"})
    marked = converged(master({"labels": {"bare": "1"}}, auto_prefix=False), theirs)
    assert marked.metadata.annotations == {TRACK + "feature-labels": "/bare"}
    assert converged(master(auto_prefix=False), marked) == theirs


def test_without_overwriting_foreign_keys_stay_foreign_and_ours_still_change():
    config = "{enableTaints: true, restrictions: {allowOverwrite: false}}"
    theirs = node({F + "b": "1"}, {F + "note": "mine"}, {F + "gpus": "9"}, tainted=["a.io/z=no:NoSchedule"])
    marked = converged(master(EVERY_KIND, config=config), theirs)
    assert marked.metadata.annotations[TRACK + "feature-labels"] == f"example.com/a,sub.{F}c"
    changed = converged(master({"labels": {"example.com/a": "2"}}, config=config), marked)
    assert changed.metadata.labels == {F + "b": "1", "example.com/a": "2"}
    assert converged(master(config=config), changed) == theirs


def test_a_named_instance_takes_over_only_the_taints_that_it_wants():
    both = ["a.io/blue:NoSchedule", "a.io/red:NoSchedule"]
    before = node(annotations={TRACK + "taints": ",".join(both)}, tainted=both)
    marked = converged(master({"taints": taints(both[0])}, instance="blue"), before)
    assert marked.metadata.annotations == {TRACK + "taints": both[1], f"blue.{TRACK}taints": both[0]}
    assert converged(master(instance="blue"), marked) == node(annotations={TRACK + "taints": both[1]}, tainted=both[1:])


@pytest.mark.parametrize(
    "flood",
    [
        {"annotations": {f"a-{n}": "v" * 1024 for n in range(300)}},
        {"labels": {f"{'a' * 60}.io/{n:060}": "" for n in range(1900)}},
    ],
    ids=["annotations", "labels"],
)
def test_a_flood_of_marks_stops_at_the_size_limit_and_displaces_none(flood):
    marked = converged(master(EVERY_KIND), node())
    flooded = converged(master(EVERY_KIND, flood), marked)
    size = sum(len(key) + len(value) for key, value in flooded.metadata.annotations.items())
    assert 170 * 1024 < size <= MAX_BYTES - 64 * 1024
    assert marked.metadata.labels.items() <= flooded.metadata.labels.items()
    assert (flooded.spec, flooded.status, flooded.metadata.annotations[F + "note"]) == (
        marked.spec,
        marked.status,
        "hi",
    )


def test_prune_clears_one_instance_whatever_its_settings():
    others = converged(master({"labels": {"red": "1"}}), node())
    marked = converged(master(EVERY_KIND, instance="blue"), others)
    marked.metadata.annotations[f"blue.{TRACK}unknown"] = "x"
    assert patched(marked, compute_prune_patch(marked, settings_with(instance="blue")).patches) == others

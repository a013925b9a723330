import pytest

from nfd.api import shared
from nfd.api.meta import ObjectMeta
from nfd.gc.shared import SharedUsage, UnusedTimers

PART = ObjectMeta("shared-1", "a", "uid-1", labels={shared.SHARED_LABEL: "true"})


@pytest.mark.parametrize(
    ("namespace", "annotation", "is_used"),
    [
        ("a", '{"f": "shared-1"}', True),
        ("a", '{"f": "shared-2"}', False),
        ("b", '{"f": "shared-1"}', False),
        ("a", "{", True),
        ("b", "{", False),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_reference_counts_in_its_namespace_wherever_the_list_has_it(namespace, annotation, is_used, order):
    usage = SharedUsage()
    for each in [PART, ObjectMeta("n1", namespace, annotations={shared.REFERENCES_ANNOTATION: annotation})][::order]:
        usage.add(each)
    assert usage.unused() == ([] if is_used else [PART])


def test_an_object_expires_after_an_unbroken_hour():
    timers, recreated = UnusedTimers(), ObjectMeta("shared-1", "a", "uid-2")
    lists = [(0, [PART]), (3000, []), (3300, [PART]), (6899, [PART]), (6900, [PART]), (7200, [recreated])]
    assert [now for now, unused in lists if timers.expired(unused, now)] == [6900]

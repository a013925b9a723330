import json

import pytest

from nfd.kube.errors import ApiError
from nfd.kube.informer import Informer
from nfd.master.cache import decode_namespace as read


def record(name, version):
    return read(json.dumps({"metadata": {"name": name, "resourceVersion": str(version)}}))


def event(kind, name, version):
    return json.dumps({"type": kind, "object": {"metadata": {"name": name, "resourceVersion": str(version)}}}).encode()


@pytest.fixture
def informer():
    def changed(old, new):
        made.changes.append((old and old.resource_version, new and new.resource_version))

    made = Informer(None, "/things", read, changed, print)
    made.changes = []
    return made


async def test_a_new_list_replaces_the_cache_and_reports_only_differences(informer):
    await informer.replace({name: record(name, version) for name, version in (("a", 1), ("b", 2), ("c", 3))}, "3")
    informer.changes.clear()
    await informer.replace({name: record(name, version) for name, version in (("a", 1), ("b", 5), ("d", 6))}, "6")
    assert informer.changes == [("2", "5"), (None, "6"), ("3", None)]


async def test_events_older_than_the_reply_to_our_own_write_are_ignored(informer):
    informer.update(record("a", 10))
    for line in (
        event("MODIFIED", "a", 9),
        event("DELETED", "a", 8),
        event("MODIFIED", "a", 10),
        event("BOOKMARK", "", 11),
    ):
        informer.handle_event(line)
    informer.handle_event(event("DELETED", "a", 12))
    assert informer.changes == [(None, "10"), ("10", None)]


@pytest.mark.parametrize("line", [b'{"type":"ERROR","object":{"code":410}}', b"<html>", b'{"type":"ADDED","object":1}'])
def test_what_is_no_change_ends_the_watch(informer, line):
    with pytest.raises(ApiError):
        informer.handle_event(line)

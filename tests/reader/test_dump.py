import json
import os
import threading
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nfd.api.node import Node
from nfd.formats import json_stream, yaml
from nfd.formats.errors import InputError, UserError
from nfd.reader.dump import DumpReader
from nfd.reader.reader import CONFIG_MAPS, NODES, PODS, KindMissing


def thing(kind, name, api_version="v1", **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}}


def listed(*items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List", "metadata": {"resourceVersion": ""}}


A = thing("Node", "a", labels={"pool": "gpu", "id": "0302"}, annotations={"note": 'é "]}, \\ \n---\n'})
POD = thing("Pod", "p", namespace="web")
B = thing("Node", "b", managedFields=[{"fieldsV1": {"f:items": {}}}])
PRETTY = json.dumps(listed(B, POD, A), indent=4)
YAML = yaml.dump(listed(B, POD, A))


@pytest.fixture
def dump(tmp_path):
    opened = []

    def dump(*contents, progress=lambda status: None):
        paths = [tmp_path / f"dump{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        opened.append(DumpReader(list(map(str, paths)), progress))
        return opened[-1]

    yield dump
    for source in opened:
        source.close()


def read(source, *arguments, **more):
    return [json.loads(item) for item in source.items(*arguments, **more)]


@pytest.mark.parametrize(
    "contents",
    [
        [PRETTY],
        [json.dumps(listed(A, B, POD), separators=(",", ":"), ensure_ascii=False)],
        [json.dumps(listed(A, B, POD), separators=(" , ", " : "))],
        ["\ufeff" + PRETTY.replace("\n", "\r\n")],
        [PRETTY.encode("utf-16")],
        [json.dumps(listed(A)) + json.dumps(POD, indent=2) + "\n---\n" + json.dumps(B)],
        [YAML],
        ["\ufeff# saved on Monday\r\n" + YAML.replace("\n", "\r\n")],
        [yaml.dump_documents([A, listed(POD), listed(), B]) + "---\n"],
        [json.dumps(A), yaml.dump(listed(B, POD))],
        [json.dumps(thing("Node", "a", labels={"stale": "1"})), PRETTY],
        [json.dumps(listed(A, B, POD, thing("Node", "c", "longhorn.io/v1beta2")))],
    ],
)
def test_every_form_of_dump_gives_the_same_objects(dump, contents):
    source = dump(*contents)
    assert read(source, NODES) == [A, B]
    assert read(source, PODS) == [POD]


def test_selectors_namespaces_and_names(dump):
    source = dump(PRETTY)
    assert read(source, NODES, "pool in (gpu)") == [A]
    assert [each.name for each in source.metadata(NODES, "!pool")] == ["b"]
    assert (read(source, PODS, namespace="web"), read(source, PODS, namespace="db")) == ([POD], [])
    assert json.loads(source.get(PODS, "p", "web")) == POD
    assert source.get(NODES, "p") is None


def test_a_kind_that_was_not_dumped_differs_from_an_empty_list_of_it(dump):
    source = dump('{"kind": "PodList", "apiVersion": "v1", "items": []}')
    assert read(source, PODS) == []
    with pytest.raises(KindMissing, match=r'no ConfigMap in .*dump0; add the output of "kubectl get configmaps -A'):
        read(source, CONFIG_MAPS)


def test_items_take_their_kind_from_the_api_servers_own_list(dump):
    source = dump('{"items": [{"metadata": {"name": "a"}}], "kind": "NodeList", "apiVersion": "v1"}')
    assert [each.metadata.name for each in source.objects(NODES, Node)] == ["a"]


def test_a_missing_node_is_answered_with_the_nearest_name(dump):
    with pytest.raises(UserError, match=r'there is no Node "wroker-1" in .*; did you mean "worker-1"\?'):
        dump(json.dumps(thing("Node", "worker-1"))).require(NODES, "wroker-1", dict)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "dump0: the file is empty"),
        (PRETTY[:300], r"dump0:\d+: invalid JSON: the file ends too early"),
        (PRETTY[:-1], r"dump0:\d+: invalid JSON: the file ends too early"),
        (PRETTY.replace('"Pod"', "Pod"), "dump0:20: invalid JSON: expecting value"),
        (PRETTY + "\nWarning: deprecated\n", r"dump0:\d+: invalid JSON: expected '\{'"),
        ('{"items": [' + "[" * 100_000, "nested more than 100 levels deep"),
        ('{"items": [1, 2], "kind": "List"}', 'not the output of "kubectl get'),
        ('{"a": "b"}', "a document has no kind"),
        ("NAME   STATUS\nn1     Ready\n", 'dump0:1:1: this is not the output of "kubectl get'),
        ("items:\n- a: [\n", "dump0:3:1: invalid YAML"),
        (b"\x1f\x8b\x08\x00", "must be UTF-8"),
        (json.dumps(A | {"status": {"capacity": []}}), r'the object "a" is malformed: .*status.capacity'),
    ],
    ids=range(12),
)
def test_a_bad_dump_is_named_with_the_cause(dump, content, message):
    with pytest.raises(InputError, match=message):
        list(dump(content).objects(NODES, Node))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="gone: No such file"):
        read(DumpReader([str(tmp_path / "gone")], print), NODES)


def test_an_endless_object_is_refused(dump, monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK", 1000)
    monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", 2**20)
    with pytest.raises(InputError, match="one object is larger than 1 MiB"):
        read(dump('{"items": ["' + "x" * 5_000_000), NODES)


def test_a_pipe_can_be_read_twice(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[PRETTY], daemon=True).start()
    source = DumpReader([str(pipe)], lambda status: None)
    assert read(source, NODES) == read(source, NODES) == [A, B]
    source.close()


def test_progress_is_reported_and_then_withdrawn(dump):
    statuses = []
    read(dump(PRETTY, progress=statuses.append), NODES)
    assert statuses[-3:] == ["Reading nodes: 1 of 2", "Reading nodes: 2 of 2", ""]


@pytest.mark.parametrize("encode", [json.dumps, yaml.dump])
def test_a_dump_is_never_held_whole(dump, monkeypatch, encode):
    monkeypatch.setattr(json_stream, "_CHUNK", 2**16)
    source = dump(encode(listed(*(thing("Node", str(n)) | {"spec": "x" * 50_000} for n in range(100)))))
    tracemalloc.start()
    size = sum(map(len, source.items(NODES)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 5


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@settings(suppress_health_check=list(HealthCheck))
@given(st.lists(JSON, max_size=4), JSON, st.integers(1, 40), st.sampled_from([None, 4]), st.booleans())
def test_where_a_read_ends_makes_no_difference(dump, monkeypatch, specs, extra, chunk, indent, is_ascii):
    monkeypatch.setattr(json_stream, "_CHUNK", chunk)
    nodes = [thing("Node", str(number)) | {"spec": spec} for number, spec in enumerate(specs)]
    content = json.dumps(
        {"x": extra, "items": nodes, "kind": "NodeList", "y": extra}, indent=indent, ensure_ascii=is_ascii
    )
    source = dump(content)
    assert read(source, NODES) == nodes
    source.close()


def test_dumps_of_two_clusters_do_not_merge(dump):
    first, again, other = (json.dumps(thing("Node", "a", uid=uid)) for uid in "112")
    assert len(read(dump(first, again, json.dumps(A)), NODES)) == 1
    with pytest.raises(InputError, match=r'dump1: the Node "a" has another UID than .* in .*dump0'):
        read(dump(first, other), NODES)


def test_text_that_looks_like_the_next_entry_does_not_end_one(dump):
    inner = [{"apiVersion": "v1", "x": '"}, {"apiVersion": \\'}] * 20
    nodes = [thing("Node", name) | {"spec": inner} for name in "abc"]
    assert read(dump(json.dumps(listed(*nodes))), NODES) == nodes

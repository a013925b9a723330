"""The fleet page, used in a browser."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from nfd.api.names import BASELINE_API_VERSION, HISTORY_ANNOTATION
from nfd.cli.main import NFD
from tests.browser import start_browser
from tests.engine.builders import when
from tests.fleet.samples import CONSOLE, CPU, DMI, GPU, NIC, node, node_feature, save, topology
from tests.preview.objects import rule_object


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("profile")) as started:
        yield started


def page_of(directory, objects):
    page = directory / "fleet.html"
    assert NFD.run(["fleet", "summary", "--from", save(directory / "dump.json", objects), "--html", str(page)]) == 0
    return page.as_uri()


def history(*days_ago):
    change = {"feature": "kernel.version", "id": None, "element": "full", "from": "6.5"}
    entries = [
        change | {"to": f"6.{days}", "time": (datetime.now(UTC) - timedelta(days)).isoformat()} for days in days_ago
    ]
    return {HISTORY_ANNOTATION: json.dumps(entries)}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """60 GPU servers, of which gpu-7 lacks a GPU; 40 workers; one AMD machine; and one Node without features."""
    objects = []
    for number in range(60):
        name, is_odd = f"gpu-{number}", number == 7
        labels = {"ssd": "true", "cpu-model.id": "106"} | ({} if is_odd else {"gpus": "8"})
        kernel = {"full": "6.8.0-45-generic" if number < 24 else "6.8.0-45"}
        objects += [node(name, {"rack": f"r{number % 2}"}, labels), topology(name, 15 if number != 9 else 1, 3)]
        changes = {"pci.device": [CONSOLE, NIC, *[GPU] * (7 if is_odd else 8)], "kernel.version": kernel}
        objects.append(node_feature(name, changes))
    objects[1]["zones"][1]["resources"].pop(0)
    objects[2]["metadata"]["annotations"] = history(90, 8)
    for name in (f"worker-{number}" for number in range(40)):
        changes = {
            "system.dmiid": DMI | {"product_name": "C1"},
            "pci.device": [],
            "kernel.version": {"full": "6.1.0-amd64"},
        }
        objects += [
            node(name, {"kubernetes.io/arch": "amd64", "gpu": "none"}, {"ssd": "true"}),
            node_feature(name, changes),
        ]
    epyc = {
        "system.dmiid": {"product_name": "E1"},
        "cpu.model": CPU | {"vendor_id": "AMD"},
        "cpu.cpuid": {"AVX", "SHA"},
    }
    objects += [
        node("lone", owned={"ssd": "true", "cpu-model.id": "10"}),
        node_feature("lone", epyc | {"pci.device": []}),
    ]
    expect = {"name": "eight GPUs", **when("pci.device", "vendor", "In", "10de")["matchFeatures"][0], "count": 8}
    baseline = {"apiVersion": BASELINE_API_VERSION, "kind": "NodeBaseline", "metadata": {"name": "h100"}}
    objects.append(baseline | {"spec": {"nodeSelector": {"matchLabels": {"rack": "r1"}}, "expect": [expect]}})
    objects += [node("new", owned={"ssd": "true"}), rule_object({"labels": {"ssd": "true"}, **when("cpu.model", "id")})]
    return page_of(tmp_path_factory.mktemp("fleet"), objects)


@pytest.fixture
def page(browser, fleet):
    browser.resize(1280)
    browser.open(fleet)
    yield browser
    assert browser.seen("Runtime.exceptionThrown") + browser.seen("Log.entryAdded") == []


def found(page):
    return page.run("document.querySelector('textarea')?.value.split('\\n') ?? []")


def wait_for(page, nodes):
    page.wait(f"document.querySelector('#totals b')?.textContent === '{nodes}'")


def test_it_draws_every_node_and_loads_nothing_else(page, fleet):
    assert page.texts("#totals b") == ["102", "3", "3", "1", "1", "1"]
    assert page.texts("#kinds h3") == ["G860 nodes", "C140 nodes", "E11 node", "Without features1 node"]
    assert [len(page.texts(each)) for each in (".square", ".square.odd", ".square.unknown")] == [102, 1, 1]
    name, machine_type, feature, value, peers = page.texts("#outliers td")
    assert (name, machine_type, feature, value[-3:], peers) == ("gpu-7", "G8", "pci.device", ": 7", "8 on 59 of 60")
    assert page.texts("#labels .chip") == ["ssd=true"]
    assert {each["request"]["url"] for each in page.seen("Network.requestWillBeSent")} <= {fleet}


@pytest.mark.parametrize(
    ("words", "nodes"),
    [
        ("WORKER-1", 1),
        ("worker-1*", 11),
        ("worker", 40),
        ("amd", 1),
        ("amd64", 40),
        ("cpu-model.id=10", 1),
        ("feature.node.kubernetes.io/gpus=8", 59),
        ("rack=r1", 30),
        ("arch=amd64", 40),
        ("sha", 1),
        ("avx512f", 100),
        ("10de:2330 -gpus", 1),
        ("kernel:6.8.0-45", 37),
        ('os:"ubuntu 24.04" is:outlier', 1),
        ("(.*", 0),
        ("gpu", 60),
        ("has:gpu", 60),
        ("HAS:ssd", 102),
        ("gpu=none", 40),
        ("Kernel:6.8*", 61),
        ("rack==r1", 30),
        ("rack!=r1", 72),
        ("2.1", 100),
        ("gpu-1 worker-2", 2),
        ("gpu-1,worker-2, lone rack=r1", 1),
        ("-gpu-1 -lone", 100),
    ],
)
def test_search(page, words, nodes):
    page.type(words)
    assert (page.texts("#totals b")[0], len(found(page)), len(page.texts(".square"))) == (str(nodes), nodes, nodes)


def test_the_address_keeps_the_search(page):
    page.type("gpu 6.8.0-45-generic")
    page.click("nav a[data-section=kinds]")
    page.wait("location.hash.includes('section=kinds')")
    page.open(page.run("location.href"))
    assert len(found(page)) == 24 and page.run("scrollY") > 0
    page.run("location.hash = 'q=worker'")
    wait_for(page, 40)
    page.run("history.back()")
    wait_for(page, 24)
    assert page.run("document.getElementById('search').value") == "gpu 6.8.0-45-generic"


def test_a_click_on_a_kernel_narrows_the_search(page):
    page.type("rack=r1")
    page.click("#software .link")
    assert (page.run("document.getElementById('search').value"), len(found(page))) == ("rack=r1 kernel:6.8.0-45", 18)
    assert page.run("document.activeElement.textContent") == "6.8.0-45"
    page.run("history.back()")
    wait_for(page, 30)


def test_one_node_is_shown_with_its_own_hardware(page):
    page.type("gpu-7")
    assert found(page) == ["gpu-7"] and page.texts("#nodes td")[-1] == "outlier, deviating"
    assert "7 × NVIDIA" in page.texts("#kinds dl")[0] and "8 × " not in page.texts("#kinds dl")[0]
    page.click("#nodes .node")
    [details] = page.texts("dialog[open]")
    assert all(words in details for words in ("7 × NVIDIA", "16 GiB of 64 GiB free", "ssd=true", "rack=r1", "h100"))


@pytest.mark.parametrize(("name", "cause"), [("lone", "for lack of peers"), ("new", "for lack of features")])
def test_a_node_that_was_not_compared_is_not_called_ordinary(page, name, cause):
    page.type(name)
    assert page.texts("#outliers .card") == [f"Not compared, {cause}:{name}"]


def test_baselines_holds_and_changes(page):
    assert page.texts("#baselines h3") == ["h100met by 29 of 30 nodes"]
    assert page.texts("#baselines td") == ["gpu-7", "deviates", "eight GPUs: expected 8, found 7"]
    key, reason, nodes = page.texts("#holds td")
    assert (key, reason.partition(":")[0], nodes) == ("feature.node.kubernetes.io/ssd", "start", "new")
    _, name, change = page.texts("#changes td")
    assert name == "gpu-0" and "6.8" in change


def test_zones_can_be_read_and_sorted(page):
    assert page.texts("#zones td .shares")[0] == "node-015 of 30 freenode-1none"
    assert len(page.texts("#zones .box i.none")) == len(page.texts("#zones .meter.none")) == 1
    page.choose("order", "least")
    assert page.texts("#zones .node")[0] == "gpu-9"
    page.choose("resource", "memory")
    assert page.run("document.querySelector('#zones .box i').style.getPropertyValue('--share')") == "75%"
    assert page.run("document.activeElement.id") == "resource"


def is_in_view(page, element):
    return page.run(f"{{ const box = {element}.getBoundingClientRect(); box.top >= 0 && box.top < innerHeight }}")


def press(page, key, code):
    for kind in ("keyDown", "keyUp"):
        page.call("Input.dispatchKeyEvent", type=kind, key=key, code=key, windowsVirtualKeyCode=code)


def test_show_all_hands_the_focus_to_the_first_new_row(page):
    page.click("#nodes .more")
    assert len(page.texts("#nodes .node")) == 102 and is_in_view(page, "document.activeElement")
    press(page, "Tab", 9)
    assert page.run("document.activeElement.textContent") == "gpu-10"
    page.click("#nodes .more")
    assert page.run("document.activeElement.textContent") == "Show all 102"
    assert is_in_view(page, "document.activeElement")


def test_the_keyboard_goes_on_from_the_section_that_a_link_leads_to(page):
    page.click("nav a[data-section=software]")
    page.wait("!!document.activeElement.closest('#software')")
    press(page, "Tab", 9)
    assert page.run("document.activeElement.textContent") == "6.1.0-amd64"


def test_details_have_an_address_and_back_closes_them(page):
    page.type("rack=r1")
    page.click("#nodes .node")
    address = page.run("location.href")
    assert address.endswith("node=gpu-1")
    page.run("history.back()")
    page.wait("!document.querySelector('dialog').open")
    assert (len(found(page)), page.run("document.activeElement.textContent")) == (30, "gpu-1")

    page.click("#nodes .node")
    press(page, "Escape", 27)
    page.wait("location.hash === '#q=rack%3Dr1'")
    page.run("history.back()")
    wait_for(page, 102)

    page.open(address)
    assert page.texts("dialog[open] h3 > :first-child") == ["gpu-1"]
    page.click("dialog h3 button")
    page.wait("location.hash === '#q=rack%3Dr1'")


def test_a_search_brings_its_result_into_view(page):
    page.run("scrollTo(0, 1e6)")
    page.type("worker")
    assert is_in_view(page, "document.querySelector('#nodes .node')")


BROKEN_WORDS = r"""{
  const broken = [];
  for (const cell of document.querySelectorAll("td, th")) {
    const walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      for (const word of walker.currentNode.data.matchAll(/\w+/g)) {
        const range = new Range();
        range.setStart(walker.currentNode, word.index);
        range.setEnd(walker.currentNode, word.index + word[0].length);
        if (range.getClientRects().length > 1) broken.push(word[0]);
      }
    }
  }
  broken
}"""


def test_tables_break_no_word_or_number(browser, tmp_path):
    objects = []
    for number in range(24):
        name = f"ip-10-0-{number}-17.eu-central-1.compute.internal"
        owned = {"kernel-version.full": f"6.8.0-{number}-generic"} | {"pci-0302_10de.sriov.capable": "true"}
        objects.append(node(name, owned=owned if number else {}))
        objects.append(node_feature(name, {"system.dmiid": {"product_name": f"PowerEdge XE96{number % 12}0"}}))
    browser.open(page_of(tmp_path, objects))
    for width in (761, 830, 899, 900, 1280):
        browser.resize(width)
        assert (width, browser.run(BROKEN_WORDS)) == (width, [])


def test_a_damaged_history_is_unknown_and_not_empty(browser, tmp_path):
    damaged = node_feature("n1")
    damaged["metadata"]["annotations"] = {HISTORY_ANNOTATION: "[{"}
    browser.open(page_of(tmp_path, [damaged, node_feature("n2")]))
    assert "the other nodes have recorded no change" in browser.texts("#changes")[0]
    browser.type("n1")
    assert browser.texts("#changes > div") == ["The history of 1 node is unknown, since it cannot be read:n1"]


@pytest.mark.parametrize(("words", "row"), [("intel", []), ("vendor_id=intel", ["vendor_id", "Intel, AMD", "3", ""])])
def test_a_label_with_another_value_is_not_called_missing(browser, tmp_path, words, row):
    objects = []
    for name, vendor in (("n1", "Intel"), ("n2", "Intel"), ("n3", "AMD")):
        objects += [node(name, owned={"vendor_id": vendor}), node_feature(name, {"cpu.model": {"vendor_id": vendor}})]
    browser.open(page_of(tmp_path, objects))
    browser.type(words)
    assert (found(browser), browser.texts("#labels td")[:4]) == (["n1", "n2"], row)


def test_one_hold_is_one_row(browser, tmp_path):
    lost = node("lost", owned={f"key-{number}": "true" for number in range(58)})
    browser.open(page_of(tmp_path, [lost, node("n1"), node_feature("n1"), rule_object({"labels": {"a": "1"}})]))
    assert (len(browser.texts("#holds tbody tr")), browser.texts("#holds .more")) == (1, ["Show all 58"])


def test_nothing_is_cut_off_on_a_phone(page):
    page.resize(375)
    overflowing = "[...document.querySelectorAll('main *')].filter((e) => e.getBoundingClientRect().right > innerWidth)"
    assert page.run(f"{overflowing}.map((each) => each.outerHTML.slice(0, 80))") == []


def test_label_coverage_names_the_types_that_lack_a_label_however_many_there_are(browser, tmp_path):
    objects = []
    for number in range(25):
        objects.append(node(f"n{number:02}", owned={"a": "1"} if number < 24 else {"b": "1"}))
        objects.append(node_feature(f"n{number:02}", {"system.dmiid": {"product_name": f"P{number}"}}))
    browser.open(page_of(tmp_path, objects))
    assert browser.texts("#labels td")[:4] == ["a", "1", "24", "P24 1 of 1"]


def test_names_and_values_stay_text(browser, tmp_path):
    hostile = "</script><!--<img src=x onerror=alert(1)>$data\u2028&amp;"
    common = {"system.dmiid": {"product_name": hostile}, "kernel.version": {"full": "__proto__"}}
    objects = [node_feature(name, common | {hostile: {hostile: name[0]}}) for name in ("n1", "n2", hostile)]
    browser.open(page_of(tmp_path, objects))
    browser.click(".square.odd")
    assert browser.texts("#outliers td")[:3] == [hostile] * 3
    assert browser.texts("dialog h3 > :first-child") == [hostile]
    assert browser.texts("img") == browser.seen("Runtime.exceptionThrown") == []
    assert "NodeFeatures ask for" in browser.texts("#labels p")[0]
    assert "there is no NodeResourceTopology" in browser.texts("#zones div p")[0]


def test_faults_and_switches(browser, tmp_path):
    fault = {"kind": "link_flapping", "address": "0000:2b:00.0", "severity": "warning"}
    objects = [
        node_feature(name, {"hardware.neighbor": [{"interface": "ens1", "system": switch}], "hardware.fault": faults})
        for name, switch, faults in (("n1", "<b>leaf", [fault]), ("n2", "<b>leaf", []), ("n3", "other", []))
    ]
    browser.open(page_of(tmp_path, objects))
    assert browser.texts("#faults td") == ["n1", "G8", "warning link_flapping at 0000:2b:00.0"]
    assert browser.texts("#software .link")[-2:] == ["<b>leaf", "other"]
    browser.type("switch:<b>leaf -is:faulty")
    assert found(browser) == ["n2"]

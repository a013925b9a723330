"""The page in headless Chromium, driven through its debugging pipe."""

import json
import os
import shutil
import subprocess
import time

import pytest

from nfd.cli.main import NFD
from tests.inventory.samples import CONSOLE, DMI, GPU, NIC, node, node_feature, save, topology

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe""".split()  # noqa: SIM905


class Browser:
    def __init__(self, process):
        self.process, self.events, self.session, self.calls = process, [], {}, 0
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self._read()).get("id") != self.calls:
            self.events.append(reply)
        return reply["result"]

    def _read(self):
        message = bytearray()
        while (byte := self.process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has ended"
            message += byte
        return json.loads(message)

    def run(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"].get("value")

    def wait(self, condition):
        deadline = time.monotonic() + 60
        while self.run(condition) is not True:
            assert time.monotonic() < deadline, f"never true: {condition}; {self.seen('Runtime.exceptionThrown')}"
            time.sleep(0.02)

    def open(self, url):
        self.events.clear()
        self.call("Page.navigate", url=url)
        self.wait(f"location.href === {json.dumps(url)} && !!document.querySelector('#totals b')")

    def type(self, words):
        self.run("document.getElementById('search').select()")
        self.call("Input.insertText", text=words)
        self.wait(f"new URLSearchParams(location.hash.slice(1)).get('q') === {json.dumps(words)}")

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map((each) => each.textContent)")

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    flags = [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}", *["--no-sandbox"] * (os.geteuid() == 0)]
    on_pipes = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]  # Chromium listens on 3 and answers on 4.
    with subprocess.Popen([*on_pipes, chromium, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


def page_of(folder, objects):
    page = folder / "fleet.html"
    assert NFD.run(["fleet", "summary", "--from", save(folder / "dump.json", objects), "--html", str(page)]) == 0
    return page.as_uri()


@pytest.fixture(scope="module")
def thousand(tmp_path_factory):
    """600 GPU servers, of which g007 has lost one and its label, and 400 without GPUs or topologies."""
    objects = []
    for name in (f"g{number:03}" for number in range(600)):
        is_odd = name == "g007"
        objects += [node(name, owned={"ssd": "true"} | ({} if is_odd else {"gpus": "8"})), topology(name, 15, 3)]
        objects.append(node_feature(name, {"pci.device": [CONSOLE, NIC, *[GPU] * (7 if is_odd else 8)]}))
    for name in (f"c{number:03}" for number in range(400)):
        changes = {"system.dmiid": DMI | {"product_name": "C1"}, "pci.device": [NIC]}
        objects += [node(name, owned={"ssd": "true"}), node_feature(name, changes)]
    return page_of(tmp_path_factory.mktemp("thousand"), objects)


@pytest.fixture
def page(browser, thousand):
    browser.open(thousand)
    yield browser
    assert browser.seen("Runtime.exceptionThrown") + browser.seen("Log.entryAdded") == []


def test_it_draws_every_node_and_loads_nothing_else(page, thousand):
    assert page.texts("#totals b") == ["1,000", "2", "1", "1", "1"]
    assert page.texts("#kinds h3") == ["G8600 nodes", "C1400 nodes"]
    assert (len(page.texts(".square")), len(page.texts(".square.odd"))) == (1000, 1)
    assert page.texts("#outliers td") == ["g007", "G8", "pci.device", "NVIDIA GPU 10de:2330: 7", "8 on 599 of 600"]
    assert page.texts("#labels td")[:3] == ["gpus", "8", "599"]
    assert page.texts("#labels .chip") == ["ssd=true"]
    assert (
        page.run("document.querySelector('#zones .box').title") == "g000\nnode-0: 15 of 30 free\nnode-1: 3 of 30 free"
    )
    assert page.texts("#zones p.boxes") == ["2 zones on 400 nodes, use not known"]
    assert {each["request"]["url"] for each in page.seen("Network.requestWillBeSent")} <= {thousand}


@pytest.mark.parametrize(
    ("words", "nodes"), [("G01", "10"), ("nvidia g5", "100"), ("gpus=8", "599"), ("outlier", "1"), ("(.*", "0")]
)
def test_search(page, words, nodes):
    page.type(words)
    assert page.texts("#totals b")[0] == nodes
    assert len(page.texts(".square:not(.out)")) == int(nodes)


def test_a_click_shows_the_node(page):
    page.run("document.querySelector('.square.odd').click()")
    [details] = page.texts("dialog[open]")
    assert all(words in details for words in ("g007", "7 × NVIDIA GPU", "16 GiB of 64 GiB free", "ssd=true"))


def test_zones_can_show_another_resource(page):
    page.run("const s = document.querySelector('select'); s.value = 'memory'; s.dispatchEvent(new Event('change'))")
    assert page.run("document.querySelector('#zones .box i').style.getPropertyValue('--share')") == "75%"


def test_names_and_values_stay_text(browser, tmp_path):
    hostile = "</script><!--<img src=x onerror=alert(1)>$data\u2028&amp;"
    common = {"system.dmiid": {"product_name": hostile}, "kernel.version": {"full": "__proto__"}}
    objects = [node_feature(name, common | {hostile: {hostile: name[0]}}) for name in ("n1", "n2", hostile)]
    browser.open(page_of(tmp_path, objects))
    browser.run("document.querySelector('.square.odd').click()")
    assert browser.texts("#outliers td")[:3] == [hostile] * 3
    assert browser.texts("dialog h3 > :first-child") == [hostile]
    assert browser.texts("img") == browser.seen("Runtime.exceptionThrown") == []
    assert "NodeFeatures ask for" in browser.texts("#labels p")[0]
    assert "there is no NodeResourceTopology" in browser.texts("#zones p")[0]

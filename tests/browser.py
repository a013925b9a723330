"""Headless Chromium, driven through its debugging pipe."""

import contextlib
import json
import os
import shutil
import subprocess
import time

import pytest

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe""".split()  # noqa: SIM905


class Browser:
    def __init__(self, process):
        self.process, self.events, self.session, self.calls = process, [], {}, 0
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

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
        self.call("Page.navigate", url="about:blank")
        self.wait("location.href === 'about:blank'")
        self.call("Page.navigate", url=url)
        self.wait(f"location.href === {json.dumps(url)} && !!document.querySelector('#totals b')")

    def type(self, words):
        self.run("document.getElementById('search').focus(); document.getElementById('search').select()")
        self.call("Input.insertText", text=words)
        self.wait(f"new URLSearchParams(location.hash.slice(1)).get('q') === {json.dumps(words)}")

    def click(self, selector):
        self.run(f"{{ const found = document.querySelector({json.dumps(selector)}); found.focus(); found.click() }}")

    def choose(self, menu, value):
        self.run(f"{{ const m = document.getElementById('{menu}'); m.focus(); m.value = '{value}'; m.onchange() }}")

    def resize(self, width):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map((each) => each.textContent)")

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]


@contextlib.contextmanager
def start_browser(profile):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    on_pipes = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]  # Chromium listens on 3 and answers on 4.
    with subprocess.Popen([*on_pipes, chromium, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()

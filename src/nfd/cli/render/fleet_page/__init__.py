"""Renders the fleet as one self-contained page. Its script draws everything from embedded JSON, only ever as text."""

import base64
import hashlib
from datetime import UTC, datetime
from importlib import resources
from string import Template

import msgspec

from nfd import VERSION
from nfd.cli.render.fleet_page.report import RECENT_DAYS

_SCRIPTS = ("elements.js", "search.js", "sections.js", "address.js")


def render(report: object, origin: str) -> str:
    made = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    data = msgspec.json.encode({"origin": origin.encode(errors="replace").decode(), "made": made, "report": report})
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    return Template(_asset("page.html")).substitute(
        version=VERSION,
        days=RECENT_DAYS,
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data.decode().replace("<", r"\u003c"),  # Without "<" nothing can end the element that holds it.
    )


def _asset(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")

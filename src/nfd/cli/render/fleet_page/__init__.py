"""Renders the fleet as one self-contained page. Its script draws everything from embedded JSON, only ever as text."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import resources
from string import Template

import msgspec

from nfd import VERSION
from nfd.cli.render.facts import describe_differences, describe_hardware, summary_as_json
from nfd.cluster.reader import ClusterReader, Unavailable
from nfd.engine.config import MasterSettings
from nfd.engine.desired import requested_labels
from nfd.inventory.fleet import read_zones
from nfd.inventory.machine import Machine
from nfd.inventory.outliers import find_outliers, grouped
from nfd.inventory.summary import hardware_of, summarise


def fleet_report(cluster: ClusterReader, machines: Sequence[Machine], settings: MasterSettings) -> dict[str, object]:
    """Returns everything that the page shows, node by node, so that a search can narrow all of it."""
    notes = {}
    try:
        zones = read_zones(cluster)
    except Unavailable as error:
        zones, notes["zones"] = {}, f"How full the zones are is not known: {error}."
    labels = [{key: value for key, value in each.labels.items() if key in each.owned_labels} for each in machines]
    if not any(labels):
        notes["labels"] = "No Node was found to carry NFD's labels. These are the ones that NodeFeatures ask for."
        for machine, own in zip(machines, labels, strict=True):
            for source in machine.features.objects:
                own.update(requested_labels(source, settings))
    indexes: dict[tuple[str, str], int] = {}
    nodes = [
        {"name": each.name, "kernel": each.kernel, "os": each.os, "build": describe_hardware(hardware_of(each))}
        | {"labels": [indexes.setdefault(pair, len(indexes)) for pair in own.items()]}
        | {"zones": [{"name": name, "resources": usage} for name, usage in zones.get(each.name, {}).items()]}
        for each, own in zip(machines, labels, strict=True)
    ]
    outliers = [
        [vars(each) | {"differences": describe_differences(each)} for each in group]
        for group in grouped(find_outliers(machines))
    ]
    summary = summary_as_json(summarise(machines))
    return {"summary": summary, "outliers": outliers, "nodes": nodes, "labels": list(indexes), "notes": notes}


def render(report: object, origin: str) -> str:
    made = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    data = msgspec.json.encode({"origin": origin.encode(errors="replace").decode(), "made": made, "report": report})
    script = _asset("page.js")
    return Template(_asset("page.html")).substitute(
        version=VERSION,
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data.decode().replace("<", r"\u003c"),  # Without "<" nothing can end the element that holds it.
    )


def _asset(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")

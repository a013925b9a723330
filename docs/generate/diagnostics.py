"""The page on doctor's checks, the reasons for holds and the chart's alerts."""

import re
from pathlib import Path

import yaml

from docs.generate.markdown import document, table
from nfd.doctor.checks import CHECKS
from nfd.engine.holds.reasons import APPROVABLE, WHY_HELD

_ALERTS = Path(__file__).parents[2] / "deployment/helm/node-feature-discovery/files/alerts.yaml"


def page() -> str:
    checks = [(f"`{check.name}`", check.description) for check in CHECKS]
    reasons = [(f"`{reason}`", why, "yes" if reason in APPROVABLE else "no") for reason, why in WHY_HELD.items()]
    return document(
        "Checks, holds and alerts",
        "## Checks of `nfd doctor`",
        table(("Check", "It passes if"), checks),
        "## Reasons for holds",
        table(("Reason", "A change is [held](../guides/holds.md) because", "Can be approved"), reasons),
        "## Alerts",
        table(("Alert", "After", "Meaning", "What to do"), _alerts()),
    )


def _alerts() -> list[tuple[str, ...]]:
    rows = []
    for group in yaml.safe_load(_ALERTS.read_text())["groups"]:
        for rule in group["rules"]:
            summary = re.sub(r"\{\{ \$labels\.(\w+) \}\}", r"*\1*", rule["annotations"]["summary"])
            rows.append((f"`{rule['alert']}`", rule["for"], summary, rule["annotations"]["description"]))
    return rows

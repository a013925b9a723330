"""The digest by which the master tells a worker's new settings or version from new hardware."""

import zlib
from collections.abc import Sequence

import msgspec

from nfd import VERSION
from nfd.api.rules import GroupRule
from nfd.discovery.catalog import SOURCES
from nfd.discovery.custom_rules import load_rules
from nfd.discovery.discoverer import LABEL_SOURCES, select_sources
from nfd.discovery.worker_config import WorkerConfig


def settings_digest(config: WorkerConfig, drop_in_rules: Sequence[GroupRule] = ()) -> str:
    """Returns 8 hex digits for this version, and for all that decides which features and labels are published.

    `drop_in_rules` are those of custom.d. How a setting is spelled, and where, makes no difference.
    """
    core = config.core
    configured_rules = [rule.source for _, rule in load_rules(config.sources.custom, strict=False).rules]
    declared = {
        "version": VERSION,
        "featureSources": select_sources(core.feature_sources, SOURCES),
        "labelSources": select_sources(core.label_sources, LABEL_SOURCES),
        "labelWhiteList": core.label_white_list.pattern if core.label_white_list else "",
        "noPublishFeatures": sorted(set(core.no_publish_features)),
        "sources": msgspec.structs.replace(config.sources, custom=[]),
        "customRules": [*configured_rules, *drop_in_rules],
    }
    return f"{zlib.crc32(msgspec.json.encode(declared, order='sorted')):08x}"

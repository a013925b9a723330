"""Checks the configs of nfd-worker and nfd-master, and the files of custom.d."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nfd.api.files import Manifest
from nfd.api.rules import Rule
from nfd.checks.finding import Finding, at, entries, first_at_each_place, line_within, suggest
from nfd.checks.names import check_element_name
from nfd.checks.values import check_class_prefix
from nfd.discovery.catalog import FEATURES, SOURCES
from nfd.discovery.custom_rules import expand_shorthand
from nfd.discovery.discoverer import LABEL_SOURCES, select_sources
from nfd.discovery.settings import SourceSettings
from nfd.discovery.sources import pci, usb
from nfd.discovery.worker_config import WorkerConfig, is_unpublished
from nfd.engine.config import MasterConfig, MasterSettings, read_config
from nfd.formats import yaml
from nfd.formats.binding import Note, bind, fields_of
from nfd.formats.errors import InputError, nearest, quote
from nfd.formats.yaml import Mapping, Scalar, Sequence, Tree
from nfd.lint.objects import check_rule
from nfd.lint.whitelist import check_whitelist
from nfd.reader.configs import FoundConfig
from nfd.reader.daemons import MASTER

_MATCHERS = {"matchFeatures", "matchAny", "matchOn"}
_DURATIONS = ("core.sleepInterval", "core.podInterfaces.maxDelay", "resyncPeriod", "safety.gracePeriod")


def lint_config(config: FoundConfig, settings: MasterSettings) -> list[Finding]:
    holder = config.tree
    findings: list[Finding] = []
    try:
        tree = yaml.parse_one(holder.text, holder.source) if isinstance(holder, Scalar) else holder
        if tree:
            findings += _check_master(tree) if config.program == MASTER else _check_worker(tree, settings)
    except InputError as error:
        findings.append(_from_error(error))
    findings = first_at_each_place(findings)
    for text in (holder, config.within):
        if isinstance(text, Scalar):
            findings = [replace(finding, tree=line_within(text, finding.tree.line)) for finding in findings]
    return findings


def custom_rules_in(manifest: Manifest) -> Iterator[Sequence]:
    """Yields the documents that are lists of rules, as the files of custom.d are."""
    for tree in manifest.documents:
        if isinstance(tree, Sequence) and any(entries(item).keys() & _MATCHERS for item in tree.items):
            yield tree


def lint_custom_rules(rules: Sequence, settings: MasterSettings) -> list[Finding]:
    return first_at_each_place(list(_check_custom_rules(rules.items, settings)))


def _from_error(error: InputError) -> Finding:
    return Finding(Tree(error.source, error.line, error.column), error.cause)


def _from_notes(notes: list[Note]) -> Iterator[Finding]:
    for note in notes:
        is_harmless = note.kind == "retyped" and isinstance(note.tree, Scalar) and note.tree.text == note.tree.written
        if not is_harmless:
            fix = note.advice or (note.suggestion and f"write {note.suggestion}")
            yield Finding(note.tree, note.message, fix, "warning" if note.kind == "null" else "error")


def _check_master(tree: Tree) -> Iterator[Finding]:
    notes: list[Note] = []
    config = bind(tree, MasterConfig, notes=notes)
    yield from _from_notes(notes)
    yield from _check_durations(tree)
    yield from check_whitelist(at(tree, "labelWhiteList"))
    for key, namespaces in (("denyLabelNs", config.deny_label_ns), ("extraLabelNs", config.extra_label_ns)):
        for index, namespace in enumerate(namespaces):
            if re.search(r"[/, ]|.\*", namespace) or (key == "extraLabelNs" and "*" in namespace):
                fix = "give one namespace in each item, without a slash; only denyLabelNs takes a leading *"
                yield Finding(at(tree, key, index), f"{quote(namespace)} matches no namespace", fix)
    if not notes:  # It would log them again.
        read_config([tree])


def _check_durations(tree: Tree) -> Iterator[Finding]:
    for path in _DURATIONS:
        place = at(tree, *path.split("."))
        if isinstance(place, Scalar) and type(place.value) is int and 0 < place.value < 10**9:
            yield Finding(place, f"{path} is {place.text} nanoseconds, since it has no unit", suggest(f"{place.text}s"))


def _check_worker(tree: Tree, settings: MasterSettings) -> Iterator[Finding]:
    notes: list[Note] = []
    config = bind(tree, WorkerConfig, notes=notes)
    core, sources = config.core, config.sources
    yield from _from_notes(notes)
    yield from _check_durations(tree)
    yield from check_whitelist(at(tree, "core", "labelWhiteList"))
    for name, (place, _) in entries(at(tree, "sources")).items():
        if name != name.lower() and name.lower() in fields_of(SourceSettings):
            yield Finding(
                place, f"{quote(name)} is ignored, since a source's name is in lower case", suggest(name.lower())
            )
    if core.sources is not None:
        yield Finding(at(tree, "core", "sources"), "core.sources is deprecated", suggest("labelSources"), "warning")

    def check_list(path: str, values: list[str], known: list[str], noun: str) -> Iterator[Finding]:
        for index, value in enumerate(values):
            if value not in known:
                fix = suggest(nearest(value, known)) or f"there are {', '.join(k for k in known if k[0] != '-')}"
                yield Finding(at(tree, *path.split("."), index), f"the unknown {noun} {quote(value)} is ignored", fix)

    for key, listed, names in (
        ("featureSources", core.feature_sources, list(SOURCES)),
        ("labelSources", core.label_sources, LABEL_SOURCES),
    ):
        yield from check_list(f"core.{key}", listed, ["all", *names, *(f"-{each}" for each in names)], "source")
        if listed and all(each.startswith("-") for each in listed) and not select_sources(listed, names):
            yield Finding(at(tree, "core", key), f"{key} turns every source off", 'put "all" first', "warning")
    for index, pattern in enumerate(core.no_publish_features):
        if not any(is_unpublished(name, [pattern]) for name in FEATURES):
            place = at(tree, "core", "noPublishFeatures", index)
            yield Finding(place, f"{quote(pattern)} matches no feature", suggest(nearest(pattern, FEATURES)))
    for bus, bus_settings, fields in (("pci", sources.pci, pci.LABEL_FIELDS), ("usb", sources.usb, usb.LABEL_FIELDS)):
        yield from check_list(f"sources.{bus}.deviceLabelFields", bus_settings.device_label_fields, [*fields], "field")
        for index, prefix in enumerate(bus_settings.device_class_whitelist):
            yield from check_class_prefix(bus, prefix, at(tree, "sources", bus, "deviceClassWhitelist", index))
    cpuid = sources.cpu.cpuid
    for feature, path, elements in (
        ("kernel.config", ("kernel", "configOpts"), sources.kernel.config_opts),
        ("cpu.cpuid", ("cpu", "cpuid", "attributeWhitelist"), cpuid.attribute_whitelist),
        ("cpu.cpuid", ("cpu", "cpuid", "attributeBlacklist"), cpuid.attribute_blacklist),
    ):
        for index, name in enumerate(elements):
            finding = check_element_name(FEATURES[feature], name, at(tree, "sources", *path, index))
            # NFD's own sample lists flags that no longer exist, which does no harm.
            if finding and (feature == "kernel.config" or name != name.upper() or "Whitelist" in path[-1]):
                yield finding
    yield from _check_custom_rules(sources.custom, settings)


def _check_custom_rules(trees: list[Tree], settings: MasterSettings) -> Iterator[Finding]:
    for tree in trees:
        notes: list[Note] = []
        try:
            expanded = expand_shorthand(tree, notes)
            findings = check_rule(expanded, Rule, settings, is_stored=False)[1]
        except InputError as error:
            findings = [_from_error(error)]
        name = tree.text_of("name") if isinstance(tree, Mapping) else ""
        yield from (replace(each, rule=name) for each in (*_from_notes(notes), *findings))

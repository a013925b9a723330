"""Follows a missing label or a failed expression to a cause that the user can act on.

The causes lie outside the rules: in the worker's config, in the objects that supply a node's features, or in another
feature that has what a rule sought.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator

from nfd.api.names import FEATURE_PREFIX, RULE_MATCHED
from nfd.api.node import Node
from nfd.checks.names import USE_SYSTEM_NAME, check_element_name, check_feature_name, respelt
from nfd.checks.values import check_values
from nfd.discovery.catalog import FEATURES, SOURCES
from nfd.discovery.custom_rules import load_rules
from nfd.discovery.discoverer import LABEL_SOURCES, select_sources
from nfd.discovery.feature import Feature as BuiltInFeature
from nfd.discovery.feature import label_problem
from nfd.discovery.settings import BusSettings
from nfd.discovery.sources import pci, usb
from nfd.discovery.worker_config import WorkerConfig, is_unpublished
from nfd.engine.store.objects import CachedNodeFeature, merge
from nfd.formats import yaml
from nfd.formats.advice import intended
from nfd.formats.errors import FormatError, UserError, quote
from nfd.formats.words import abridged
from nfd.preview.outcome import describe_origin
from nfd.preview.worker_labels import feature_behind, labels_from
from nfd.reader.daemons import Daemon
from nfd.reader.master_inputs import ClusterMaster
from nfd.rules.comparison import Comparison, compare_terms, failed_alternatives, shared_failures
from nfd.rules.feature import Element, Feature, Scope
from nfd.rules.rule import CompiledRule, RuleResult
from nfd.rules.term import CompiledTerm
from nfd.rules.trace import trace_term

_NOWHERE = yaml.Tree("", 0, 0)
_MODULES = ("kernel.loadedmodule", "kernel.enabledmodule")
_UNKNOWN_FILTER = "the worker does not publish it; check its core.labelSources, core.labelWhiteList and sources"
_NO_KERNEL_CONFIG = (
    "nfd-worker found no kernel config; its log lists the paths, and sources.kernel.kconfigFile adds one"
)


class NodeCauses:
    """Finds causes on one node. `find_worker` is called only when one needs the worker's config."""

    def __init__(self, master: ClusterMaster, node: Node, find_worker: Callable[[], Daemon | None]) -> None:
        self._master = master
        self._find_worker = find_worker
        self._node = node.metadata.name
        self._features = master.features_of(node)
        self._unserved = [each for each in master.unserved if each.node == node.metadata.name]
        self._from_worker = next((each for each in self._features.objects if self._is_workers(each)), None)

    def _is_workers(self, source: CachedNodeFeature) -> bool:
        return source.is_from_worker(self._master.settings.namespace)

    @functools.cached_property
    def _worker(self) -> tuple[WorkerConfig, str]:
        """Returns the worker's config and its origin, or the defaults and "" if it is not known."""
        try:
            if (daemon := self._find_worker()) and not daemon.error:
                return daemon.worker_config(), daemon.config_source or daemon.workload
        except UserError:
            pass  # A worker cannot run with an invalid config, so it is not the one that made the object.
        return WorkerConfig(), ""

    def _setting(self, name: str) -> str:
        origin = self._worker[1]
        return f"{name} ({origin})" if origin else f"{name} (by default; see --worker-config)"

    def of_comparison(self, term: CompiledTerm, comparison: Comparison) -> tuple[str, ...]:
        if term.feature == RULE_MATCHED:
            return ()
        causes = list(self._suppliers(term.feature, comparison.element))
        if not comparison.passed:
            causes += (
                f"{describe_origin(each)} has {term.feature}, but the master does not serve its namespace"
                for each in self._unserved
                if term.feature in each.features
            )
            if term.feature not in self._features.sets:
                causes += self._why_unpublished(term.feature)
            causes += (
                self._other_spelling(term, comparison) or self._elsewhere(term, comparison) or _lint(term, comparison)
            )
        return tuple(causes)

    def _suppliers(self, name: str, element: str) -> Iterator[str]:
        """Names the objects behind a fact, unless that is the worker's alone."""
        parts = [(each, _lookup(each, name)) for each in self._features.objects if name in each.features]
        if len(parts) == 1 and not self._is_workers(parts[0][0]):
            yield f"from {describe_origin(parts[0][0])}"
        if len(parts) < 2:
            return
        if instances := [
            f"{len(part.instances)} from {describe_origin(each)}" for each, part in parts if part.instances
        ]:
            yield f"the instances of several objects add up: {', '.join(instances)}"
        if flagging := [describe_origin(each) for each, part in parts if element in (part.flags or ())]:
            yield f"from {' and '.join(flagging)}"
        values = [
            (each, part.attributes[element]) for each, part in parts if part.attributes and element in part.attributes
        ]
        if values:
            *earlier, (winner, value) = values
            overridden = [f"{quote(other)} from {describe_origin(each)}" for each, other in earlier if other != value]
            yield f"from {describe_origin(winner)}" + (
                f", which overrides {' and '.join(overridden)}" if overridden else ""
            )

    def _why_unpublished(self, name: str) -> Iterator[str]:
        if name not in FEATURES or name.partition(".")[0] not in SOURCES:
            return
        (config, origin), source = self._worker, name.partition(".")[0]
        if source not in select_sources(config.core.feature_sources, SOURCES):
            yield f"the source {source} is off in the worker's {self._setting('core.featureSources')}"
        elif is_unpublished(name, config.core.no_publish_features):
            yield f"the worker's {self._setting('core.noPublishFeatures')} leaves {name} out"
        elif not self._from_worker:
            yield "the node has no NodeFeature from nfd-worker"
        else:
            unknown = "" if origin else ", unless its core.featureSources or core.noPublishFeatures leaves it out"
            yield (
                _NO_KERNEL_CONFIG if name == "kernel.config" else f"nfd-worker found no {name} on the host"
            ) + unknown

    def _other_spelling(self, term: CompiledTerm, comparison: Comparison) -> list[str]:
        """Looks for what a failed expression sought under another name."""
        expression = comparison.expression
        if expression.op in ("NotIn", "DoesNotExist"):
            return []
        if term.feature not in self._features.sets and term.feature not in FEATURES and self._node in expression.value:
            return [USE_SYSTEM_NAME]
        if term.feature not in _MODULES:
            return []
        is_by_name = comparison.element not in dict(term.tests or ())
        for sought in expression.value if is_by_name else [comparison.element]:
            for name in sorted(_MODULES, key=lambda name: name != term.feature):
                modules = self._lookup(name).flags or ()
                if sought not in modules and (found := respelt(name, sought, modules)):
                    return [f"{name} has it, but spells it {found}"]
        return []

    def _elsewhere(self, term: CompiledTerm, comparison: Comparison) -> list[str]:
        """Looks for what a failed expression sought in the node's other features and elements."""
        op, element = comparison.expression.op, comparison.element
        exists = term.feature in self._features.sets
        if op in ("NotIn", "DoesNotExist") or (comparison.element and exists and not comparison.fails_everywhere):
            return []
        # A number or a boolean is in many features, and says nothing about the one that was meant.
        values = [
            each
            for each in comparison.expression.value
            if op == "In" and len(each) > 2 and each not in ("true", "false")
        ]
        is_specific = bool(values) or op == "InRegexp" or comparison.found in ("nothing", "no such feature")
        matches, holders = [], []
        for name in sorted(self._features.sets):
            feature = self._lookup(name)
            has_element = element in (feature.flags or ()) or any(element in each for each in _elements(feature))
            if (
                name != term.feature
                and is_specific
                and (has_element or term.name_test)
                and trace_term(term, feature).matched
            ):
                matches.append(name)
            elif (
                name != term.feature and has_element and op in ("Exists", "IsTrue", "In") and not exists and not values
            ):
                holders.append(f"{name} has the element {element}")
            elif not exists or name == term.feature:
                holders += (f"{name} has {quote(value)} in {key}" for key, value in _find(feature, values))
                holders += (f"{name} has the flag {each}" for each in values if each in (feature.flags or ()))
        if matches:
            return [f"the term would match in {abridged(matches, 3, ' or ')}"]
        if not holders and not exists and term.feature not in FEATURES:
            guess = intended(term.feature, self._features.sets)
            return [f"the node has {guess}"] if guess else []
        return list(dict.fromkeys(holders))[:2]

    def _lookup(self, name: str) -> Feature:
        try:
            return self._features.lookup(name) or Feature()
        except FormatError:
            return Feature()

    def of_label(self, label: str) -> list[str]:
        """Returns why no NodeFeature asks for that label, if there is a sign that one should."""
        spellings = {label, label.removeprefix(FEATURE_PREFIX)}
        causes = []
        for each in (*self._features.objects, *self._unserved):
            if spellings & (each.labels.decode() or {}).keys():
                setting = "nodeFeatureNamespaceSelector" if each in self._unserved else "denyNodeFeatureLabels"
                causes.append(
                    f"{describe_origin(each)} asks for it, but the master's restrictions.{setting} excludes that"
                )
        local_labels, local_features = (self._lookup(f"local.{name}").attributes or {} for name in ("label", "feature"))
        for name in sorted(spellings):
            if name in local_labels:
                problem = label_problem(name, local_labels[name]) or self._filtered("local", name)
                causes.append(f"a file in features.d has it, but {problem or _UNKNOWN_FILTER}")
            elif name in local_features:
                causes.append('a file in features.d has it, but after "# +no-label", so it is only in local.feature')
        if not causes and (feature := feature_behind(label)):
            causes.append(self._why_not_built_in(label, feature))
        return causes or list(self._custom_rules(spellings))

    def _filtered(self, source: str, label: str) -> str | None:
        """Returns the worker's setting that keeps a source's label back."""
        core = self._worker[0].core
        if source not in select_sources(core.label_sources, LABEL_SOURCES):
            return f"the source {source} is off in the worker's {self._setting('core.labelSources')}"
        if core.label_white_list is not None and not core.label_white_list.search(label.rpartition("/")[2]):
            return f"the worker's {self._setting('core.labelWhiteList')} does not match its name"
        return None

    def _why_not_built_in(self, label: str, definition: BuiltInFeature) -> str:
        source, config = definition.name.partition(".")[0], self._worker[0]
        if filtered := self._filtered(source, label):
            return filtered
        if definition.name not in self._features.sets or not self._from_worker:
            return next(self._why_unpublished(definition.name))
        if label in labels_from(self._from_worker, config):
            return f"{definition.name} would give it, but {_UNKNOWN_FILTER}"
        feature, name = self._lookup(definition.name), label.removeprefix(f"{FEATURE_PREFIX}{source}-")
        element = name.partition(".")[2]
        if source in ("pci", "usb"):
            return self._why_no_device_label(source, name, feature)
        if misspelling := _misspelling(definition.name, element, feature):
            return misspelling
        if definition.name == "kernel.config":
            if element not in (feature.attributes or {}):
                return f"the kernel was built without {element}"
            if element not in config.sources.kernel.config_opts:
                return (
                    f"the kernel has {element}, but the worker's {self._setting('sources.kernel.configOpts')} lacks it"
                )
        if definition.name == "cpu.cpuid":
            if element not in (feature.flags or ()):
                return f"the CPU lacks the flag {element}"
            key = "attributeWhitelist" if config.sources.cpu.cpuid.attribute_whitelist else "attributeBlacklist"
            return f"the CPU has {element}, but the worker's {self._setting(f'sources.cpu.cpuid.{key}')} leaves it out"
        if (value := (feature.attributes or {}).get(element)) and (problem := label_problem(label, value)):
            return problem
        found = abridged([f"{key}={value}" for key, value in (feature.attributes or {}).items()], 5)
        return f"nfd-worker makes it from {definition.name}, which does not call for it" + (
            f": {found}" if found else ""
        )

    def _why_no_device_label(self, bus: str, name: str, feature: Feature) -> str:
        ids, fields = name.partition(".")[0].split("_"), pci.LABEL_FIELDS if bus == "pci" else usb.LABEL_FIELDS
        devices = [each for each in feature.instances or () if set(ids) <= {each.get(field) for field in fields}]
        if not devices and (plain := [part.lower().removeprefix("0x") for part in ids]) != ids:
            return f"a label has its ids in lower case and without 0x, as in {bus}-{'_'.join(plain)}.present"
        if not devices:
            return f"no device in {bus}.device has the {'ids' if len(ids) > 1 else 'id'} {' and '.join(ids)}"
        settings: BusSettings = getattr(self._worker[0].sources, bus)
        classes = tuple(each.lower() for each in settings.device_class_whitelist)
        listed = [each for each in devices if each.get("class", "").startswith(classes)]
        if not listed:
            found = abridged(sorted({each.get("class", "") for each in devices}), 3)
            setting = self._setting(f"sources.{bus}.deviceClassWhitelist")
            return f"the device is there with class {found}, but the worker's {setting} is [{', '.join(classes)}]"
        if name.endswith(".sriov.capable") and not any("sriov_totalvfs" in each for each in listed):
            return "the device is there, but has no sriov_totalvfs"
        chosen = [each for each in fields if each in settings.device_label_fields] or fields[: 2 if bus == "pci" else 3]
        actual = "_".join(listed[0].get(each, "") for each in chosen)
        setting = self._setting(f"sources.{bus}.deviceLabelFields")
        return (
            f"the device is there, but the worker's {setting} names its label {bus}-{actual}.{name.partition('.')[2]}"
        )

    def _custom_rules(self, spellings: set[str]) -> Iterator[str]:
        scope = Scope(self._features.lookup)
        with contextlib.suppress(UserError):
            for _, rule in load_rules(self._worker[0].sources.custom, strict=False).rules:
                result = rule.run(scope)
                if names := spellings & {*getattr(rule.source, "labels", ()), *result.labels}:
                    subject = f"the rule {quote(rule.source.name)} of the worker's {self._setting('sources.custom')}"
                    yield f"{subject} {self._custom_outcome(rule, result, min(names), scope)}"

    def _custom_outcome(self, rule: CompiledRule, result: RuleResult, name: str, scope: Scope) -> str:
        if result.matched:
            problem = label_problem(name, result.labels[name]) or self._filtered("custom", name)
            return f"matches, but {problem or 'the worker may not have been restarted since that was written'}"
        *branches, terms = (
            compare_terms(each, scope.lookup, self.of_comparison) for each in (*rule.branches, rule.terms)
        )
        failures = shared_failures(failed_alternatives(branches, terms))
        return f"does not match: {result.error or '; or '.join(each.with_causes for each in failures)}"


def _misspelling(name: str, element: str, feature: Feature) -> str | None:
    """Says how a CPU flag or kernel option is spelt. That the node lacks it can only be said of a name that exists."""
    present = feature.flags or feature.attributes or ()
    if name not in ("cpu.cpuid", "kernel.config") or element in present:
        return None
    sought = "AESNI" if element.upper() == "AES" and "AESNI" in present else element
    if found := respelt(name, sought, present):
        return f"{name} has it, but spells it {found}, and so does its label"
    finding = check_element_name(FEATURES[name], element, _NOWHERE)
    return finding.full_message if finding else None


def _lint(term: CompiledTerm, comparison: Comparison) -> list[str]:
    """Returns what `nfd lint` says of an expression that can match on no node."""
    findings = [check_feature_name(term.feature, _NOWHERE, [comparison.element])]
    if (entry := FEATURES.get(term.feature)) and comparison.element in dict(term.tests or ()):
        findings.append(check_element_name(entry, comparison.element, _NOWHERE))
        if element := entry.element(comparison.element):
            findings += check_values(entry, comparison.element, element, comparison.expression, _NOWHERE)
    return [finding.full_message for finding in findings if finding][:1]


def _lookup(source: CachedNodeFeature, name: str) -> Feature:
    try:
        return merge([source]).lookup(name) or Feature()
    except FormatError:
        return Feature()


def _elements(feature: Feature) -> list[Element]:
    return [feature.attributes or {}, *(feature.instances or ())]


def _find(feature: Feature, values: list[str]) -> Iterator[tuple[str, str]]:
    """Yields the elements that have one of the values."""
    for each in _elements(feature) if values else ():
        yield from (pair for pair in each.items() if pair[1] in values)

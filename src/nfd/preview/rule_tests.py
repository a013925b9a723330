"""Unit tests of rules: each gives a node's features, and the outputs that the rules must and must not give."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, TypeVar

import msgspec

from nfd.api.baseline import NodeBaseline
from nfd.api.files import Manifest, Warn, expand
from nfd.api.rules import NodeFeatureRule, Taint
from nfd.engine.baseline_check import baseline_problem
from nfd.engine.outputs import NOUNS, OutputKind
from nfd.engine.validation import stored_quantity
from nfd.formats import yaml
from nfd.formats.binding import Note, Read, bind
from nfd.formats.errors import FormatError, UserError, quote
from nfd.formats.words import abridged
from nfd.formats.yaml import Mapping, Scalar, Tree
from nfd.preview.baselines import with_proposed_baselines
from nfd.preview.causes import NodeCauses
from nfd.preview.evaluate import FileInputs, inputs_from
from nfd.preview.explain import Explanation, KeyExplanation, explain_node
from nfd.preview.machines import read_machine
from nfd.preview.outcome import describe_origin
from nfd.preview.simulation import Simulation
from nfd.reader.configs import daemon_from_file
from nfd.reader.daemons import WORKER, Daemon

T = TypeVar("T")

_ANY_KEY = "*"  # An empty list of taints means that there must be none.

Expected = dict[str, str | None]
"""The value of each key, or None for a key that must be absent."""


def _read_expected(tree: Tree) -> Expected:
    expected: Expected = {}
    for key, value in bind(tree, dict[str, Tree]).items():
        if not isinstance(value, Scalar):
            raise value.error(f"the value of {quote(key)} must be text, or null if the key must be absent")
        expected[key] = None if value.is_null else value.text if isinstance(value.value, bool) else value.written
    return expected


def _read_taints(tree: Tree) -> Expected:
    """Reads a map from key or key:Effect to value, or a list as in a rule or as kubectl writes taints."""
    if not isinstance(tree, yaml.Sequence):
        return _read_expected(tree)
    expected: Expected = {}
    for item in tree.items:
        if isinstance(item, Scalar):
            pair, _, effect = item.text.partition(":")
            key, _, value = pair.partition("=")
            taint = Taint(key, value, effect)
        else:
            taint = _bind_strictly(item, Taint)
        expected[f"{taint.key}:{taint.effect}".removesuffix(":")] = taint.value
    return expected or {_ANY_KEY: None}


class ExpectedOutputs(msgspec.Struct, rename="camel"):
    labels: Annotated[Expected, Read(_read_expected)] = {}
    annotations: Annotated[Expected, Read(_read_expected)] = {}
    extended_resources: Annotated[Expected, Read(_read_expected)] = {}
    taints: Annotated[Expected, Read(_read_taints)] = {}


class RuleTest(msgspec.Struct, rename="camel"):
    name: str = ""
    node: str = ""
    node_labels: dict[str, str] = {}
    expect: ExpectedOutputs = msgspec.field(default_factory=ExpectedOutputs)

    key_advice: ClassVar = {"features snapshot input": "node"}


def _read_paths(tree: Tree) -> list[str]:
    return [tree.text] if isinstance(tree, Scalar) and not tree.is_null else bind(tree, list[str], path="rules")


class Suite(msgspec.Struct, rename="camel"):
    rules: Annotated[list[str], Read(_read_paths)] = []
    master_config: str = ""
    worker_config: str = ""
    tests: list[Tree] = []

    key_advice: ClassVar = {"rule_files rulefiles": "rules"}


@dataclass
class RuleTestResult:
    file: str
    name: str
    passed: bool
    failures: list[str]


@dataclass
class RuleTestRun:
    results: list[RuleTestResult] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Why files or tests could not be run."""

    @contextlib.contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.errors.append(str(error))


def run_tests(paths: Sequence[str], warn: Warn) -> RuleTestRun:
    """Runs all that can be read. In a directory, files that are no tests are taken to be their rules and fixtures."""
    run = RuleTestRun()
    for path in paths:
        before = len(run.results), len(run.errors)
        with run.noting_errors():
            for file in expand([path], lambda _: None):
                with run.noting_errors():
                    for tree in Manifest.read(file).trees:
                        is_suite = not tree.get("kind") and (tree.get("tests") or tree.get("rules"))
                        if is_suite:
                            _run_suite(run, tree, Path(file).parent, warn)
        if before == (len(run.results), len(run.errors)):
            run.errors.append(f'{path}: there are no tests in it; a file of tests has the keys "rules" and "tests"')
    return run


def _bind_strictly(tree: Tree, kind: type[T]) -> T:
    """Refuses an unknown or repeated key, with which a test would pass without checking what it says."""
    notes: list[Note] = []
    value = bind(tree, kind, notes=notes)
    for note in notes:
        if note.kind in ("unknown", "repeated"):
            raise note.tree.error(note.full_message)
    return value


def _run_suite(run: RuleTestRun, tree: Mapping, directory: Path, warn: Warn) -> None:
    suite = _bind_strictly(tree, Suite)
    if not suite.rules or not suite.tests:
        raise tree.error(f"{'tests' if suite.rules else 'rules'} is missing or empty")
    rules, baselines = _read_rules([str(directory / path) for path in suite.rules], warn)
    if not (rules or baselines):
        raise tree.error("there is no NodeFeatureRule or NodeBaseline in the files under rules")
    master_config = str(directory / suite.master_config) if suite.master_config else None
    worker = daemon_from_file(str(directory / suite.worker_config), WORKER) if suite.worker_config else Daemon()
    for number, item in enumerate(suite.tests, 1):
        with run.noting_errors():
            test = _bind_strictly(item, RuleTest)
            if not test.node or test.expect == ExpectedOutputs():
                raise item.error(f"the test {'expects nothing' if test.node else 'names no node'}")
            inputs = inputs_from(read_machine(str(directory / test.node), worker, warn), rules, master_config)
            inputs = inputs._replace(master=with_proposed_baselines(inputs.master, baselines))
            inputs.node.metadata.labels = test.node_labels
            for error in inputs.errors:
                warn(f"{tree.source}:{item.line}: {error}")
            failures = list(_failures(test.expect, inputs, worker))
            run.results.append(RuleTestResult(tree.source, test.name or f"test {number}", not failures, failures))


def _read_rules(paths: Sequence[str], warn: Warn) -> tuple[list[NodeFeatureRule], list[NodeBaseline]]:
    rules: list[NodeFeatureRule] = []
    baselines: list[NodeBaseline] = []
    for manifest in map(Manifest.read, expand(paths, warn)):
        found = manifest.objects(NodeFeatureRule, warn)
        rules += found
        if any(tree.text_of("kind") == "NodeBaseline" for tree in manifest.trees):
            baselines += manifest.objects(NodeBaseline, warn)
        elif not found:
            warn(f"{manifest.path}: there is no NodeFeatureRule in it: {manifest.summary}")
    for baseline in baselines:
        if problem := baseline_problem(baseline.spec):
            raise UserError(f"the NodeBaseline {quote(baseline.metadata.name)} is invalid: {problem}")
    return rules, baselines


def _failures(expect: ExpectedOutputs, inputs: FileInputs, worker: Daemon) -> Iterator[str]:
    node, master, rules, _ = inputs
    causes = NodeCauses(master, node, lambda: worker if worker.origin else None)
    decision = Simulation(master, rules).decide_alone(node)
    outputs = [each for each in explain_node(node, master, rules, decision, causes, None).keys if each.status == "set"]
    by_kind: dict[OutputKind, Expected] = {
        "label": expect.labels,
        "annotation": expect.annotations,
        "extendedResource": expect.extended_resources,
        "taint": expect.taints,
    }
    for kind, entries in by_kind.items():
        for key, value in entries.items():
            found = [each for each in outputs if each.kind == kind and (key == _ANY_KEY or each.is_named(key))]
            if any(_is_equal(kind, each.value, value) for each in found) or (value is None and not found):
                continue
            explanation = explain_node(node, master, rules, decision, causes, found[0].key if found else key)
            entry = next((each for each in explanation.keys if each.kind == kind), None)
            words = [quote(each) if each is not None else "none" for each in (value, found[0].value if found else None)]
            subject = f"{NOUNS[kind]} {found[0].key if found else key}"
            yield f"{subject}: expected {words[0]}, found {words[1]}: {_reason(entry, explanation)}"


def _is_equal(kind: OutputKind, found: str | None, expected: str | None) -> bool:
    if kind == "extendedResource" and found and expected:
        with contextlib.suppress(FormatError):
            return stored_quantity(found) == stored_quantity(expected)
    return found == expected


def _reason(entry: KeyExplanation | None, explanation: Explanation) -> str:
    if entry is None:
        guess = f"; did you mean {explanation.nearest_key}?" if explanation.nearest_key else ""
        return f"no rule or NodeFeature would set it{guess}"
    if entry.status == "dropped":
        return f"{describe_origin(entry.origin)} asks for it, but it is dropped: {entry.reason}"
    reasons = list(entry.causes)
    if entry.origin:
        because = next((f": {each.reason}" for each in explanation.rules if each.rule is entry.origin), "")
        reasons.append(f"{describe_origin(entry.origin)} sets it{because}")
    for each in entry.unmatched:
        outcome = "matches, but does not print it" if each.result.matched else f"does not match: {each.reason}"
        reasons.append(f"{describe_origin(each.rule)} {outcome}")
        for failure in each.failed:
            sources = explanation.sources_of(each, failure.reference) if failure.reference else []
            reasons += (f"{describe_origin(one.rule)} does not match: {one.reason}" for one in sources if one.failed)
    return abridged(reasons, 5, "; ")

"""The checks of `kubectl nfd validate`, `dryrun` and `test`, with the messages of NFD's plugin."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from nfd.api.features import NodeFeature
from nfd.api.files import Document, bind_object, object_trees
from nfd.api.rules import NodeFeatureRule, Rule
from nfd.engine.config import MasterSettings
from nfd.engine.desired import Evaluator
from nfd.engine.outputs import NOUNS, OutputKind, taint_key
from nfd.engine.revision import ActiveRule
from nfd.engine.ruleset import compile_rules
from nfd.engine.store.objects import CachedNodeFeature, in_merge_order, merge
from nfd.engine.validation import RejectionReason, is_reference, resolve
from nfd.formats.errors import FormatError, quote
from nfd.lint.outputs import DEFAULT_SETTINGS, rejection_of
from nfd.reader.master_inputs import workers_namespace
from nfd.rules.rule import CompiledRule, OutputTemplate, RuleProblem

T = TypeVar("T", NodeFeature, NodeFeatureRule)

_BLOCKS: tuple[OutputKind, ...] = ("taint", "label", "extendedResource", "annotation")
_NO_LIMIT = 2**20  # Scripts compare these lines, so nothing in them is cut short.


@dataclass(frozen=True)
class OutputBlock:
    kind: OutputKind
    outputs: Mapping[str, str]
    """The outputs, sorted, with their keys as the rules wrote them."""
    invalid: list[str]
    times_added: Mapping[str, str | None]


@dataclass(frozen=True)
class DryRun:
    rules: list[str]
    blocks: list[OutputBlock]
    errors: list[str]


def parse_documents(content: bytes, path: str, kind: type[T]) -> list[Document[T]]:
    """Returns the file's objects in order of name, whatever kind they claim to be."""
    documents = (bind_object(tree, kind) for tree in object_trees(content, path))
    return sorted(documents, key=lambda each: each.value.metadata.name)


def validate(documents: Iterable[Document[NodeFeatureRule]]) -> Iterator[tuple[str, list[str]]]:
    """Yields each rule's name with its errors."""
    for document in documents:
        for index, rule in enumerate(document.value.spec.rules):
            problems = (*map(str, _expression_problems(rule)), *_null_expressions(document, index))
            in_expressions = [f"invalid expression in rule {quote(rule.name)}: {each}" for each in problems]
            yield rule.name, [*_static_errors(rule), *in_expressions]


def dry_run(documents: Sequence[Document[NodeFeatureRule]], objects: Sequence[CachedNodeFeature]) -> DryRun:
    as_written = MasterSettings(namespace=workers_namespace(objects), auto_prefix=False)
    rules = compile_rules((each.value for each in documents), as_written)
    evaluation = Evaluator(merge(in_merge_order(objects, as_written.namespace)), as_written)
    for rule in rules.rules:
        evaluation.apply(rule)
    desired = evaluation.finish()
    failures = [(rule.name, cause) for rule, cause in desired.failures]
    for document in documents:
        for index, source in enumerate(document.value.spec.rules):
            failures += ((source.name, cause) for cause in _null_expressions(document, index))
    errors = [f"failed to process rule: {quote(name, _NO_LIMIT)} - {cause}" for name, cause in failures]

    blocks = []
    for kind in _BLOCKS:
        candidates = (outputs.get(kind, {}) for origin, outputs in desired.candidates if isinstance(origin, ActiveRule))
        outputs = {}
        for key, value in sorted({key: value for each in candidates for key, value in each.items()}.items()):
            try:
                outputs[key] = resolve(value, evaluation.scope.lookup) if is_reference(kind, value) else value
            except FormatError as error:
                errors.append(f"failed to get dynamic value for {kind} {quote(key, _NO_LIMIT)}: {error}")
        times_added = {key: desired.time_added(key) for key in outputs if kind == "taint"}
        if outputs:
            blocks.append(OutputBlock(kind, outputs, list(_invalid(kind, outputs)), times_added))
    return DryRun([rule.name for rule in rules.rules], blocks, errors)


def _static_errors(rule: Rule) -> Iterator[str]:
    if not rule.name:
        yield "rule name cannot be empty"
    written: dict[OutputKind, Mapping[str, str]] = {
        "annotation": rule.annotations,
        "label": rule.labels,
        "taint": {taint_key(taint): taint.value for taint in rule.taints},
        "extendedResource": rule.extended_resources,
    }
    for kind, outputs in written.items():
        yield from _invalid(kind, {key: "0" if is_reference(kind, value) else value for key, value in outputs.items()})
    for template in (rule.labels_template, rule.vars_template):
        if problem := OutputTemplate("", template).problem:
            yield f"invalid template: {problem}"
    for term in (*rule.match_features, *(term for branch in rule.match_any for term in branch.match_features)):
        if term.feature.count(".") != 1:
            yield f"invalid feature name {term.feature} (not <domain>.<feature>), cannot be used for templating"


def _expression_problems(rule: Rule) -> Iterator[RuleProblem]:
    for path, term in CompiledRule(rule).all_terms():
        for name, test in term.all_tests():
            if cause := test.problem or (None if test.expression.op else "op is missing"):
                yield RuleProblem((*path, *(("matchName",) if name is None else ("matchExpressions", name))), cause)


def _null_expressions(document: Document[NodeFeatureRule], index: int) -> Iterator[str]:
    for note in document.notes:
        if note.kind == "null" and note.path.lower().startswith(f"spec.rules[{index}].match"):
            yield f"line {note.tree.line}: {note.message}; write {{op: Exists}} to test for it"


def _invalid(kind: OutputKind, outputs: Mapping[str, str]) -> Iterator[str]:
    for key, value in sorted(outputs.items()):
        if not (rejection := rejection_of(kind, key, value, DEFAULT_SETTINGS)):
            continue
        if kind == "taint":
            name, _, effect = key.rpartition(":")
            reason = (
                _reason(kind, name, value, rejection) if effect or rejection.part != "effect" else "empty taint effect"
            )
            yield f"invalid taint {name}={value}:{effect}: {reason}"
        else:
            pair = f"{quote(key, _NO_LIMIT)}:{quote(value, _NO_LIMIT)}"
            yield f"invalid {NOUNS[kind]} {pair} {_reason(kind, key, value, rejection)}"


def _reason(kind: OutputKind, key: str, value: str, rejection: RejectionReason) -> str:
    key_is_called = f"{kind} key" if kind in ("label", "annotation") else "name"
    return {
        "namespace": "namespace is not allowed",
        "unprefixed": "unprefixed keys are not allowed",
        "effect": "invalid taint effect",
        "key": f"invalid {key_is_called} {quote(key, _NO_LIMIT)}: {rejection.cause}",
        "value": f"invalid value {quote(value, _NO_LIMIT)}: {rejection.cause}",
        "length": f"invalid value: too long: {rejection.cause}",
    }[rejection.part]

"""Compiles pipelines to closures. Variables become slots of a list, and functions are resolved at compile time."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from nfd.formats.errors import printable, quote
from nfd.rules.template import syntax
from nfd.rules.template.functions import FUNCTIONS, signature
from nfd.rules.template.runtime import BYTES_PER_STEP, OUT_OF_STEPS, Failure, Run, check_length
from nfd.rules.template.values import KINDS, MAX_INT, NOUNS, Dict, Value, Version, decode, encode, noun

Expression = Callable[[Value, Run], Value]  # The first argument is the dot.
UNSET = object()

_CALL_STEPS = 3
_TYPES = {kind: frozenset(each for each in KINDS if kind in (None, KINDS[each])) for kind in (None, *NOUNS)}


class Expressions:
    """Compiles the pipelines of one template, in the order of the source."""

    def __init__(self) -> None:
        self.slots = 1
        self.scope = ChainMap({"$": 0})
        self._steps = 0

    def compile(self, pipeline: syntax.Pipeline) -> tuple[Expression, int]:
        """Returns the closure, and the steps that it costs regardless of the values."""
        self._steps = 0
        return self._pipeline(pipeline), self._steps

    @contextmanager
    def inner_scope(self) -> Iterator[None]:
        self.scope.maps.insert(0, {})
        yield
        del self.scope.maps[0]

    def _pipeline(self, pipeline: syntax.Pipeline) -> Expression:
        first, *rest = pipeline.commands
        value = self._command(first[0], first[1:], [])
        if rest:
            # `a | f x` is `$hidden := a` and then `f x $hidden`.
            slot = self._new_slot()
            stages = [self._command(head, arguments, [_load("|", slot)]) for head, *arguments in rest]
            value = _chain(value, slot, stages)
        for name in pipeline.variables:
            if not pipeline.assigns:
                self.scope[name] = self._new_slot()
            self._steps += 1
            value = _store(value, self.scope[name]) if name in self.scope else _undeclared(name)
        return value

    def _command(self, head: syntax.Operand, operands: list[syntax.Operand], piped: list[Expression]) -> Expression:
        self._steps += len(piped)
        if isinstance(head, syntax.Function):
            return self._call(head.name, operands, piped)
        if not operands and not piped:
            return _failing("nil is not a command") if head == syntax.Literal(None) else self._operand(head)
        if not isinstance(head, syntax.Fields):
            return _failing("only a function takes arguments")
        subject = self._operand(syntax.Fields(head.subject, head.names[:-1]))
        self._steps += _CALL_STEPS
        return _method(subject, head.names[-1], [*map(self._operand, operands), *piped])

    def _operand(self, operand: syntax.Operand) -> Expression:
        self._steps += 1
        match operand:
            case syntax.Literal(value):
                return lambda dot, run: value
            case syntax.Dot():
                return lambda dot, run: dot
            case syntax.Variable(name):
                return _load(name, self.scope[name]) if name in self.scope else _undeclared(name)
            case syntax.Function(name):
                return self._call(name, [], [])
            case syntax.Fields(subject, names):
                self._steps += sum(map(len, names)) // BYTES_PER_STEP + len(names) - 1
                return _fields(self._operand(subject), names)
            case syntax.Pipeline():
                return self._pipeline(operand)

    def _call(self, name: str, operands: list[syntax.Operand], piped: list[Expression]) -> Expression:
        self._steps += _CALL_STEPS
        try:
            kinds = signature(name).kinds(len(operands) + len(piped))
        except Failure as failure:
            return _failing(f"{name}: {failure}")
        arguments = [*map(self._operand, map(_as_kind, operands, kinds)), *piped]
        if name in ("and", "or"):
            return _short_circuit(arguments, stop_at=name == "or")
        return _call(name, arguments, kinds)

    def _new_slot(self) -> int:
        self.slots += 1
        return self.slots - 1


def _as_kind(operand: syntax.Operand, kind: str | None) -> syntax.Operand:
    """Converts a number literal to the kind of its parameter, as Go does: `repeat 1e3` is valid."""
    match operand, kind:
        case syntax.Literal(float(number)), "int" if number.is_integer() and abs(number) <= MAX_INT:
            return syntax.Literal(int(number))
        case syntax.Literal(int(whole)), "float64" if not isinstance(whole, bool):
            return syntax.Literal(float(whole))
    return operand


def _failing(cause: str) -> Expression:
    def fail(dot: Value, run: Run) -> NoReturn:
        raise Failure(cause)

    return fail


def _undeclared(name: str) -> Expression:
    return _failing(f"the variable {quote(name)} is not declared")


def _load(name: str, slot: int) -> Expression:
    def load(dot: Value, run: Run) -> Value:
        value = run.variables[slot]
        return _undeclared(name)(dot, run) if value is UNSET else value

    return load


def _store(expression: Expression, slot: int) -> Expression:
    def store(dot: Value, run: Run) -> Value:
        value = run.variables[slot] = expression(dot, run)
        return value

    return store


def _chain(first: Expression, slot: int, stages: list[Expression]) -> Expression:
    def chain(dot: Value, run: Run) -> Value:
        value = first(dot, run)
        for stage in stages:
            run.variables[slot] = value
            value = stage(dot, run)
        return value

    return chain


def _short_circuit(arguments: list[Expression], stop_at: bool) -> Expression:
    def decide(dot: Value, run: Run) -> Value:
        for argument in arguments:
            if bool(value := argument(dot, run)) is stop_at:
                break
        return value

    return decide


def _fields(subject: Expression, names: list[str]) -> Expression:
    def fields(dot: Value, run: Run) -> Value:
        value = subject(dot, run)
        for name in names:
            value = value[name] if isinstance(value, dict) and name in value else _property(value, name)
        return value

    return fields


def _property(value: Value, name: str) -> Value:
    if isinstance(value, Version) and name in Version.PROPERTIES:
        return Version.PROPERTIES[name](value)
    if not isinstance(value, dict):
        raise Failure(f"{noun(value)} has no field {quote(name)}")
    keys = sorted(value)
    known = ", ".join(printable(key[:40]) for key in keys[:12]) + (", ..." if len(keys) > 12 else "")
    raise Failure(f"the map has no key {quote(name)}; it has {known or 'none'}")


def _method(subject: Expression, name: str, arguments: list[Expression]) -> Expression:
    def method(dot: Value, run: Run) -> Value:
        receiver = subject(dot, run)
        if not isinstance(receiver, Version) or name not in Version.COMPARISONS:
            raise Failure(f"the field {quote(name)} of {noun(receiver)} takes no arguments")
        if len(arguments) != 1 or not isinstance(other := arguments[0](dot, run), Version):
            raise Failure(f"{name} takes one version")
        return Version.COMPARISONS[name](receiver.compare(other))

    return method


def _call(name: str, arguments: list[Expression], kinds: tuple[str | None, ...]) -> Expression:
    function = FUNCTIONS[name]
    checked = [(argument, _TYPES[kind]) for argument, kind in zip(arguments, kinds, strict=True)]

    def mismatch(position: int, value: Value) -> Value:
        if value is None and kinds[position] == "map":
            return Dict()
        raise Failure(f"{name}: argument {position + 1} must be {NOUNS[str(kinds[position])]}, not {noun(value)}")

    def call(dot: Value, run: Run) -> Value:
        values: list[Value] = []
        for argument, types in checked:
            value = argument(dot, run)
            if type(value) not in types:
                value = mismatch(len(values), value)
            elif type(value) is str:
                run.steps -= len(value) // BYTES_PER_STEP
            values.append(value)
        if run.steps < 0:
            raise Failure(OUT_OF_STEPS)
        try:
            result = function(*values)
            return _charge_for_string(result, run) if type(result) is str else result
        except Failure as failure:
            raise Failure(f"{name}: {failure}") from None

    return call


def _charge_for_string(text: str, run: Run) -> str:
    if text.isascii():
        if len(text) > BYTES_PER_STEP:
            check_length(len(text))
            run.allocate(len(text))
            run.steps -= len(text) // BYTES_PER_STEP
        return text
    # Python may keep four bytes a character. Decoding again joins invalid bytes that now form a character.
    run.allocate(4 * len(text))
    data = encode(text)
    check_length(len(data))
    return decode(data)

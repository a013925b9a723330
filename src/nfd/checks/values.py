"""Finds operators and values that can never match an element of a built-in feature.

A fix is offered only if it gives what the author meant, so it depends on the operator and on the other values too.
"""

import re
from collections.abc import Iterator

from nfd.api.rules import MatchExpression
from nfd.checks.finding import Finding, at, suggest
from nfd.discovery.catalog import ElementDefinition, FeatureDefinition, ValueFormat
from nfd.formats.advice import intended
from nfd.formats.errors import quote
from nfd.formats.yaml import Tree

COMPARISONS = ("Gt", "Ge", "Lt", "Le", "GtLt", "GeLe")

_DIGITS = {ValueFormat.HEX2: 2, ValueFormat.HEX4: 4}
_VERSIONS = {("kernel.version", "full"), ("system.osrelease", "VERSION_ID")}
_HEX_PATTERN = re.compile(r"[\^$()|.*0-9a-fA-Fx]*")
_PRESENT, _ABSENT = "write {op: Exists}", "write {op: DoesNotExist}"
_OFF = ("false", "n", "no", "off", "0")
_OPTION_VALUES = {"true": ("y", "m"), "yes": ("y", "m"), "Y": ("y",), "M": ("m",), "module": ("m",)}
_VENDORS = {"nvidia": "10de", "intel": "8086", "mellanox": "15b3"}
_CLASSES = {
    "pci": {*(f"{number:02x}" for number in range(0x14)), "40", "ff"},
    "usb": {*(f"{number:02x}" for number in range(0x15)), "3c", "dc", "e0", "ef", "fe", "ff"} - {"04"},
}
"""The base classes that the PCI-SIG and the USB-IF have assigned."""


def check_values(
    entry: FeatureDefinition, name: str, element: ElementDefinition, expression: MatchExpression, place: Tree
) -> Iterator[Finding]:
    op, subject = expression.op, f"{name} of {entry.name}"
    is_option = entry.name == "kernel.config"
    if op in ("Exists", "DoesNotExist") and element.form is ValueFormat.BOOLEAN and not element.choices:
        message = f"{subject} is true or false, and exists in both cases, so {op} does not tell them apart"
        yield Finding(at(place, "op"), message, f"write op: {'IsTrue' if op == 'Exists' else 'IsFalse'}", "warning")
    if op in ("", "Exists", "DoesNotExist"):
        return
    if element.form is ValueFormat.FLAG:
        message = f"{subject} is a flag, which has no value, so {op} never matches"
        yield Finding(at(place, "op"), message, _presence_fix(expression))
    elif op in ("IsTrue", "IsFalse"):
        if is_option or not element.can_be(op[2:].lower()):
            can_be_absent = op == "IsFalse" and (is_option or element.form is ValueFormat.BOOLEAN)
            fix = _ABSENT if can_be_absent else _boolean_fix(element, op, is_option)
            yield Finding(at(place, "op"), f"{subject} is never {op[2:].lower()}, so {op} never matches", fix)
    elif op in COMPARISONS:
        if (entry.name, name) in _VERSIONS and not expression.type:
            is_certain = entry.name == "kernel.version"
            message = f"{subject} is a version, so {op} fails on it" + ("" if is_certain else " wherever it has a dot")
            yield Finding(at(place, "op"), message, "add type: version", "error" if is_certain else "warning")
        elif element.form in (*_DIGITS, ValueFormat.BOOLEAN) or not all(map(str.isdigit, element.choices)):
            yield Finding(at(place, "op"), f"{subject} is {_form(element)}, so {op} fails on it", "use In or InRegexp")
    else:
        for index, value in enumerate(expression.value):
            tree = at(place, "value", index)
            if op == "InRegexp":
                yield from _check_pattern(subject, element, value, tree)
            elif is_option and (value in _OPTION_VALUES or value in ("n", "false", "no")):
                message = f"a kernel option is y, m or left out, and never {quote(value)}"
                yield Finding(tree, message, suggest(*_OPTION_VALUES.get(value, ())) or _presence_fix(expression))
            elif not element.can_be(value):
                message = f"{subject} is {_form(element)}, and never {quote(value)}"
                yield Finding(tree, message, _value_fix(element, expression, value))
            elif element.form is ValueFormat.TEXT:
                yield from check_literal(op, value, tree)
            elif name == "class" and element.form in _DIGITS:
                yield from check_class_prefix("pci" if element.form is ValueFormat.HEX4 else "usb", value, tree)


def check_literal(op: str, value: str, tree: Tree) -> Iterator[Finding]:
    """Finds a pattern among the values of In or NotIn. Text may really have a star, so that is only a warning."""
    is_regexp = value.startswith("^") or value.endswith("$") or ".*" in value[:-2] or value == ".*"
    if not is_regexp and "*" not in value:
        return
    pattern = value if is_regexp else "^" + ".*".join(re.escape(part) for part in value.split("*")) + "$"
    pattern = pattern.removesuffix(".*$").replace("\\-", "-").replace("\\ ", " ")
    fix = f"write {{op: InRegexp, value: [{quote(pattern)}]}}" if op == "In" else "list each value"
    yield Finding(tree, f"{op} compares whole values, so {quote(value)} is not taken as a pattern", fix, "warning")


def check_class_prefix(bus: str, prefix: str, tree: Tree) -> Iterator[Finding]:
    """Checks a device class, or the start of one as in deviceClassWhitelist."""
    code, digits = prefix.lower(), 4 if bus == "pci" else 2
    if not re.fullmatch(f"[0-9a-f]{{0,{digits}}}", code):
        right = _as_hex(code)[:digits]
        fix = suggest(right) if re.fullmatch("[0-9a-f]+", right) and right[:2] in _CLASSES[bus] else None
        yield Finding(tree, f"a class has {digits} hex digits, so none starts with {quote(prefix)}", fix)
    elif not any(each.startswith(code[:2]) for each in _CLASSES[bus]):
        if len(code) % 2 and f"0{code[0]}" in _CLASSES[bus]:
            fix = suggest(f"0{code}")
        else:
            fix = (
                f"this may be a vendor's or a device's id; {'lspci -nn' if bus == 'pci' else 'lsusb -v'} shows classes"
            )
        message = f"there is no {bus.upper()} base class {code[:2]}"
        yield Finding(tree, message, fix, "error" if bus == "pci" else "warning")
    elif bus == "pci" and re.fullmatch("00[0-9a-f]{2}", code) and code not in ("0000", "0001"):
        message = f"{quote(prefix)} is in the base class 00, which is for devices that have no class"
        yield Finding(tree, message, f"the base class comes first, as in {quote(code[2:] + '00')}", "warning")


def _check_pattern(subject: str, element: ElementDefinition, pattern: str, tree: Tree) -> Iterator[Finding]:
    if element.name == "class" and element.form is ValueFormat.HEX4 and pattern in _CLASSES["pci"]:
        message = f"{quote(pattern)} also matches a class such as 0c{pattern}, since it is not anchored"
        yield Finding(tree, message, suggest(f"^{pattern}"), "warning")
    elif element.form in _DIGITS and _HEX_PATTERN.fullmatch(pattern) and _as_hex(pattern) != pattern:
        yield Finding(tree, f"{subject} is {_form(element)}, which {quote(pattern)} misses", suggest(_as_hex(pattern)))


def _presence_fix(expression: MatchExpression) -> str | None:
    """Returns the test of presence that an expression stands for, unless its values ask for both."""
    are_off = {value.lower() in _OFF for value in expression.value} or {expression.op == "IsFalse"}
    if len(are_off) > 1:
        return "test for its absence with op: DoesNotExist, in another branch of matchAny"
    return _ABSENT if are_off.pop() != (expression.op == "NotIn") else _PRESENT


def _boolean_fix(element: ElementDefinition, op: str, is_option: bool) -> str | None:
    if is_option:
        return 'write {op: In, value: ["y", "m"]}'
    if element.form is ValueFormat.INTEGER and not element.choices and op == "IsTrue":
        return 'write {op: Gt, value: ["0"]}'
    if element.choices == ("0", "1") or element.form is ValueFormat.INTEGER:
        return f'write {{op: In, value: ["{int(op == "IsTrue")}"]}}'
    return "write {op: In, value: [...]}"


def _value_fix(element: ElementDefinition, expression: MatchExpression, value: str) -> str | None:
    word = value.strip().lower()
    if element.choices == ("true",) and word in _OFF:
        return _presence_fix(expression)
    on_off = ("1", "0") if element.choices == ("0", "1") else ("true", "false")
    if (
        element.can_be(on_off[0])
        and element.form is not ValueFormat.CHOICE
        and word in ("true", "yes", "y", "on", "1", *_OFF)
    ):
        return suggest(on_off[word in _OFF])
    if element.form is ValueFormat.CHOICE:
        within = [each for each in element.choices if each.lower() in word and not word.startswith(("no", "un"))]
        guess = max(within, key=len, default=None) or intended(value, element.choices)
        return suggest(guess) or f"there are {', '.join(element.choices)}"
    if set(value) & set("^$*|["):
        return (
            "for a pattern, write op: InRegexp" if expression.op == "In" else "NotIn takes no patterns; list each value"
        )
    parts = [_as_hex(part.strip()) for part in value.split(",")]
    if element.name == "class" and element.form is ValueFormat.HEX4:
        return _class_fix(expression, parts)
    if element.form is ValueFormat.HEX4:
        if found := re.fullmatch("([0-9a-f]{4})[:_]([0-9a-f]{4})", word):
            return f'test vendor for "{found[1]}" and device for "{found[2]}"'
        if element.name.endswith("vendor"):
            parts = [_VENDORS.get(part, part) for part in parts]
    if digits := _DIGITS.get(element.form):  # One leading zero may have been lost. More would be a guess.
        parts = [part.zfill(digits) if len(part) == digits - 1 else part for part in parts]
    return suggest(*parts) if all(map(element.can_be, parts)) else element.about.replace("`", "") or None


def _class_fix(expression: MatchExpression, parts: list[str]) -> str:
    """Returns the fix for a PCI class, which may be only a base class, or come with its programming interface."""

    def normalized(part: str) -> str:
        return part.zfill(len(part) + len(part) % 2)[:4]

    codes = list(map(normalized, parts))
    if not all(re.fullmatch("[0-9a-f]+", code) and code[:2] in _CLASSES["pci"] for code in codes):
        return '"lspci -nn" shows classes: "0300" is a VGA controller, "0302" a 3D controller, "0200" Ethernet'
    if all(len(code) == 4 for code in codes):
        return str(suggest(*codes))
    if expression.op == "NotIn":
        return f'list each class of that base class, such as "{codes[0][:2]}00" and "{codes[0][:2]}80"'
    others = (normalized(_as_hex(part.strip())) for value in expression.value for part in value.split(","))
    return f"for a whole base class, write {{op: InRegexp, value: [{', '.join(quote(f'^{each}') for each in others)}]}}"


def _form(element: ElementDefinition) -> str:
    if element.choices == ("true",):
        return "true or left out"
    words = {ValueFormat.BOOLEAN: "true or false", ValueFormat.INTEGER: "an integer"}
    return (
        "one of a fixed list"
        if element.form is ValueFormat.CHOICE
        else words.get(element.form, element.form.description)
    )


def _as_hex(text: str) -> str:
    return text.lower().replace("0x", "")

"""Fuzzes the parsers that this project wrote: any input must give a result or our own error, and soon.

    .venv/bin/pip install --target /tmp/atheris atheris
    PYTHONPATH=/tmp/atheris .venv/bin/python fuzz/parsers.py template -max_total_time=600

The targets are template, quantity, duration, version and lldp. Further arguments go to libFuzzer. It saves an input
that crashes, hangs or swells under the temporary folder; give that file as an argument to run it again.
"""

import contextlib
import copy
import math
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["nfd"]):
    from nfd.discovery.sources.hardware.neighbors import switch_label_value
    from nfd.formats.duration import format_duration, parse_duration
    from nfd.formats.errors import FormatError
    from nfd.formats.names import label_value_problem
    from nfd.formats.quantity import format_decimal, parse_quantity
    from nfd.rules.expression import parse_integer, parse_version
    from nfd.rules.template import TemplateError, compile_template, runtime
    from nfd.rules.template.functions import FUNCTIONS, signature
    from nfd.worker.lldp import frames

DATA = {"pci": {"device": [{"vendor": "10de", "class": "0300"}, {"vendor": "é"}]}, "cpu": {"cpuid": [{"Name": "AVX"}]}}
PRISTINE = copy.deepcopy(DATA)

# Random bytes seldom make a call with fitting arguments, so half of the inputs choose among these instead.
OPERANDS = {
    "string": ['""', '"a b"', '"é\\xff"', '"%[2]*.3v %#x %q"', '"(a*)|$1"', '"^1.x || 2 - 3"', '"1.2.3-a"', '"-0x1p3"'],
    "int": ["0", "1", "-1", "7", "400", "9223372036854775807", "-9223372036854775808"],
    "float64": ["0.5", "-0.0", "1e308", "5e-324", '(float64 "nan")', '(float64 "-inf")'],
    "bool": ["true", "false"],
    "slice": ["list", ".pci.device", '(list 1 nil "a" $d)'],
    "map": ["$d", ".", ".pci", "(first .pci.device)", '(set $d "d" $d)', '(urlParse "a://b@c:1/d?e#f")'],
    "other": ["nil", '(semver "1.2.3-a")'],
}
NAMES = sorted(FUNCTIONS)


def call(source: atheris.FuzzedDataProvider, depth: int) -> str:
    name = source.PickValueInList(NAMES)
    fixed, variadic = signature(name)
    kinds = fixed + variadic * source.ConsumeIntInRange(0, 3)
    return f"({name} {' '.join(operand(source, kind, depth) for kind in kinds)})"


def operand(source: atheris.FuzzedDataProvider, kind: str | None, depth: int) -> str:
    choice = source.ConsumeIntInRange(0, 3)
    if choice == 1 and depth:
        return call(source, depth - 1)
    if choice == 2 and kind in (None, "string"):
        return '"' + "".join(f"\\x{byte:02x}" for byte in source.ConsumeBytes(source.ConsumeIntInRange(0, 24))) + '"'
    return source.PickValueInList(OPERANDS[kind or source.PickValueInList(list(OPERANDS))])


def template(text: str) -> None:
    if text and ord(text[0]) % 2 == 0:
        source = atheris.FuzzedDataProvider(text[1:].encode(errors="surrogateescape"))
        text = '{{ $d := dict "a" 1 }}{{ ' + call(source, depth=3) + " }}"
    with contextlib.suppress(TemplateError):
        assert len(compile_template(text).render(DATA).encode()) <= 3 * runtime.MAX_TEXT
    assert DATA == PRISTINE


def quantity(text: str) -> None:
    with contextlib.suppress(FormatError):
        number = parse_quantity(text)
        if number.denominator == 1 and abs(number) < 2**63:
            assert parse_quantity(format_decimal(int(number))) == number


def duration(text: str) -> None:
    with contextlib.suppress(FormatError):
        seconds = parse_duration(text)
        assert math.isclose(parse_duration(format_duration(seconds)), seconds)


def version(text: str) -> None:
    with contextlib.suppress(FormatError):
        assert all(0 <= part < 2**64 for part in parse_version(text))
    with contextlib.suppress(FormatError):
        assert -(2**63) <= parse_integer(text) < 2**63


def lldp(text: str) -> None:
    header = frames.NEAREST_BRIDGE + bytes(6) + frames.ETHER_TYPE.to_bytes(2)
    if announcement := frames.parse_frame(header + text.encode(errors="surrogateescape")):
        assert all(part.isprintable() and len(part) < 3 * 256 for part in announcement.neighbor)
        value = switch_label_value([announcement.neighbor.switch])
        assert value and not label_value_problem(value)


# Coverage cannot see into a regular expression, so each target brings its vocabulary.
TARGETS = {
    "template": (
        template,
        "{{|}}|{{- | -}}|{{/*|*/}}|{{end}}|{{else}}|{{else if |{{if |{{with |{{range |{{range $i, $e := |{{break}}"
        '|{{continue}}|{{define "a"}}|{{template "a" .}}|{{block "a" .}}|$e| := | = |.pci.device|.vendor|.Compare '
        "|nil|1e3|0x1F|'a'|\\u00e9|`|" + "|".join(f" {name} " for name in NAMES),
    ),
    "quantity": (quantity, "1|0|9999999999|.|-|+|e|E|e-300|e300|Ki|Ei|n|m|k"),
    "duration": (duration, "1|0|9999999999|2562047h|.|-|+|ns|us|µs|ms|s|m|h"),
    "version": (version, "v|1|0|.|-|+|_|18446744073709551615|9223372036854775807|-rc1"),
    "lldp": (lldp, "\x02\x07\x04abcdef|\x02\x06\x05\x01abcd|\x04\x03\x05p1|\x06\x02\x00x|\n\x04leaf|\x00\x00"),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    target, vocabulary = TARGETS[sys.argv[1]]
    folder = Path(tempfile.mkdtemp(prefix="nfd-fuzz-"))
    words = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in vocabulary.split("|"))
    (folder / "words").write_text("".join(f'"{word}"\n' for word in words))
    # Instrumented code is many times slower, hence a timeout far above what a template may take.
    flags = [f"-dict={folder}/words", f"-artifact_prefix={folder}/", "-timeout=60", "-rss_limit_mb=500"]
    arguments = [sys.argv[0], *flags, "-len_control=10", "-print_final_stats=1", *sys.argv[2:]]
    atheris.Setup(arguments, lambda data: target(data.decode(errors="surrogateescape")))
    atheris.Fuzz()


if __name__ == "__main__":
    main()

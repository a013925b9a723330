import subprocess
import sys

import pytest

from nfd.rules.template import TemplateError, compile_template
from nfd.rules.template.runtime import MAX_DEPTH, MAX_NESTING, MAX_SOURCE

KERNEL = {"kernel": {"config": [{"Name": f"SOME_KERNEL_OPTION_{number}", "Value": "y"} for number in range(7000)]}}

LONG = '{{ $s := repeat 1000000 "a" }}'
CYCLE = '{{ $d := dict }}{{ $_ := set $d "d" $d }}'
TREE = "{{ $l := list }}{{ range 40 }}{{ $l = list $l $l }}{{ end }}"
HUGE = 2**63 - 1
OVER_LIMIT = {
    f"{{{{ range {HUGE} }}}}{{{{ end }}}}": "steps",
    f"{{{{ until {HUGE} }}}}": "steps",
    f"{{{{ seq -{HUGE} {HUGE} }}}}": "steps",
    f'{{{{ repeat {HUGE} "a" }}}}': "longer",
    f'{{{{ indent {HUGE} "a" }}}}': "longer",
    '{{ printf "%99999999999999999999d" 1 }}': "longer",
    '{{ printf "%.999999999f" 1.5 }}': "longer",
    '{{ printf "%1000000d" (until 1000) }}': "longer",
    '{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}': "longer",
    "{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}": "32 MiB",
    '{{ $l := list }}{{ range 999 }}{{ $l = list $l (printf "%500000s😀" "") }}{{ end }}': "steps",
    "{{ uniq (until 30000) }}": "20,000 items",
    '{{ block "a" 1 }}{{ template "a" }}{{ end }}': "levels deep",
    '{{ block "a" 40 }}{{ if . }}{{ range list . . }}{{ template "a" sub . 1 }}{{ end }}{{ end }}{{ end }}': "steps",
    '{{ fromJson (repeat 100000 "[") }}': "nested",
    '{{ regexMatch (repeat 100 `\\pL{1000}`) "a" }}': "steps",
    "{{ mulf" + " 1e308" * 5000 + " }}": "too large",
    LONG + "{{ $s }}{{ $s }}{{ $s }}": "longer",
    LONG + '{{ replace "a" $s $s }}': "longer",
    LONG + "{{ join $s (until 1000) }}": "longer",
    LONG + "{{ wrapWith 1 $s $s }}": "longer",
    LONG + '{{ splitList "" $s }}': "steps",
    LONG + '{{ regexFindAll "a*b|a" $s -1 }}': "steps",
    LONG + '{{ regexReplaceAll "" (trunc 99 $s) $s }}': "longer",
    LONG + '{{ trimAll (print (repeat 1000000 "b") "a") $s }}': "steps",
    **{CYCLE + f"{{{{ {use} }}}}": "holds itself" for use in ("$d", "toJson $d", "deepCopy $d", "merge $d $d")},
    **{TREE + f"{{{{ {use} }}}}": "steps" for use in ("$l", "toJson $l", "deepCopy $l", "uniq $l", 'printf "%d" $l')},
}

UNDER_A_CAP = """
import resource, sys
from nfd.rules.template import TemplateError, compile_template
resource.setrlimit(resource.RLIMIT_AS, (200_000_000, 200_000_000))
for source in sys.argv[1:]:
    try:
        print(len(compile_template(source).render({})))
    except TemplateError as error:
        print(error)
"""


def test_every_exceeded_limit_is_an_error_within_200_megabytes():
    output = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *OVER_LIMIT], stdout=subprocess.PIPE, check=True)
    errors = zip(OVER_LIMIT.items(), output.stdout.decode().splitlines(), strict=True)
    assert {source: error for (source, cause), error in errors if cause not in error} == {}


@pytest.mark.parametrize(
    "line",
    [
        '{{ .Name | lower | replace "_" "-" | trunc 63 | trimSuffix "-" }}={{ .Value | default "n" | lower }}',
        '{{ if regexMatch "^SOME" .Name }}{{ regexReplaceAll "_+" (lower .Name) "-" }}={{ .Value }}{{ end }}',
        '{{ printf "%s=%s" (kebabcase .Name) .Value }}',
    ],
)
def test_all_kernel_options_fit(line):
    lines = compile_template("{{ range .kernel.config }}" + line + "\n{{ end }}").render(KERNEL).splitlines()
    assert (len(lines), lines[-1]) == (7000, "some-kernel-option-6999=y")


def test_appending_in_a_loop_is_charged_for_one_list():
    source = "{{ $l := list }}{{ range .kernel.config }}{{ $l = append $l .Name }}{{ end }}{{ uniq $l | len }}"
    assert compile_template(source).render(KERNEL) == "7000"


def test_the_source_limit_is_in_bytes():
    fits = "é" * (MAX_SOURCE // 2)
    assert compile_template(fits).render({}) == fits
    with pytest.raises(TemplateError, match="65,537 bytes"):
        compile_template(fits + "a")


@pytest.mark.parametrize("source", ["{{ if 1 }}" * 5000, "{{ " + "(" * 60000 + " }}"], ids=["blocks", "parentheses"])
def test_deep_source_is_refused(source):
    with pytest.raises(TemplateError, match="nested more than 50"):
        compile_template(source)


def test_all_limits_of_depth_together_fit_on_the_stack():
    levels = MAX_NESTING - 2
    nested = f"{{{{ $l := list }}}}{{{{ range {levels} }}}}{{{{ $l = list $l }}}}{{{{ end }}}}"
    deepest = "{{ " + "(len (print " * (levels // 2 - 1) + '(printf "%s" $l)' + "))" * (levels // 2 - 1) + " }}"
    recursion = '{{ if . }}{{ template "a" sub . 1 }}{{ else }}' + nested + deepest + "{{ end }}"
    source = f'{{{{ block "a" {MAX_DEPTH // 2 - 1} }}}}{recursion}{{{{ end }}}}'
    assert compile_template(source).render({}) == "1"

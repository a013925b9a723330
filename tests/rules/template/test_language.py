import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nfd.rules.template import TemplateError, compile_template

DATA = {
    "pci": {"device": [{"vendor": "10de", "class": "0300"}, {"vendor": "15b3"}]},
    "cpu": {"cpuid": [{"Name": "AVX"}]},
}


def render(source):
    return compile_template(source).render(DATA)


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("", ""),
        ("a } } { {b", "a } } { {b"),
        ('{{ "}}" }}{{ `a\\n\r` }}', "}}a\\n"),
        (r'{{ "\x41\102\u0043\xc3\xa9\"" }}', 'ABCé"'),
        (r"{{ 'a' }} {{ '\n' }} {{ 'é' }} {{ '\xff' }}", "97 10 233 255"),
        ("{{ 0X1f }} {{ 0o17 }} {{ 017 }} {{ 0b11 }} {{ 1_000 }} {{ +3 }}", "31 15 15 3 1000 3"),
        ("{{ 1.0 }} {{ .25 }} {{ 1e5 }} {{ 1e6 }} {{ 0.000015 }} {{ 0x1p4 }}", "1 0.25 100000 1e+06 1.5e-05 16"),
        ("a \r\n{{- 1 -}}\t\nb {{-3}}", "a1b -3"),
        ("a {{- /* one\ntwo */ -}} b{{/* }} */}}", "ab"),
        ('{{ "a"\n | print "b" }}', "ba"),
        ("{{ if 0 }}a{{ else if `` }}b{{ else if `0` }}c{{ else }}d{{ end }}", "c"),
        ("{{ if 0 }}" + "{{ else if 0 }}" * 1000 + "{{ else }}flat{{ end }}", "flat"),
        ("{{ with list }}a{{ else with 5 }}{{ . }}{{ end }}", "5"),
        ("{{ range $i, $d := .pci.device }}{{ $i }}:{{ $d.vendor }} {{ end }}", "0:10de 1:15b3 "),
        ("{{ range $k, $v := index .pci.device 0 }}{{ $k }}={{ $v }} {{ end }}", "class=0300 vendor=10de "),
        ("{{ range 2 }}{{ len $.pci.device }}{{ end }}", "22"),
        ("{{ range first list }}a{{ else }}b{{ end }}{{ range -1 }}a{{ else }}b{{ end }}", "bb"),
        ("{{ range 9 }}{{ if eq . 1 }}{{ continue }}{{ else if eq . 3 }}{{ break }}{{ end }}{{ . }}{{ end }}", "02"),
        ("{{ range 2 }}a{{ range 0 }}{{ else }}{{ break }}{{ end }}b{{ end }}", "abab"),
        ("{{ range 2 }}a{{ range 0 }}{{ else }}{{ continue }}{{ end }}b{{ end }}", "aa"),
        ("{{ $i := 0 }}{{ $e := 0 }}{{ range $i, $e = list 7 8 }}{{ end }}{{ $i }}{{ $e }}", "18"),
        ("{{ $n := 1 }}{{ range 3 }}{{ $n := add1 $n }}{{ $n }}{{ end }}{{ $n }}", "2221"),
        ("{{ $n := 1 }}{{ range 3 }}{{ $n = add1 $n }}{{ end }}{{ $n }}", "4"),
        ("{{ $x := 1 }}{{ if 0 }}{{ $x := 2 }}{{ else }}{{ $x }}{{ end }}", "1"),
        ("{{ if $x := 0 }}{{ else }}{{ $x }}{{ end }}", "0"),
        ('{{ template "a" 1 }}{{ template "a" }}{{ define "a" }}{{ $ }}{{ end }}', "1<no value>"),
        ('{{ define "a" }} {{ end }}{{ block "a" 2 }}{{ . }}{{ end }}', "2"),
        ('{{ block "a" 2 }}{{ $n := . }}{{ if . }}{{ template "a" sub . 1 }}{{ end }}{{ $n }}{{ end }}', "012"),
        ('{{ or 1 (fail "a") }}{{ and 0 (fail "a") }}{{ 2 | and 1 }}{{ not 0.0 }}', "102true"),
        ('{{ eq 1 2 1 }} {{ eq "a" nil }} {{ eq nil nil }} {{ lt "9" "10" }}', "true false true false"),
        ('{{ len "é" }} {{ index "é" 1 }} {{ index .pci.device 1 "vendor" }}', "2 169 15b3"),
        ('{{ index . "x" }} {{ index .pci "x" }} [{{ index . "pci" "device" 1 "x" }}]', "map[] [] []"),
        ('{{ index dict "x" }} [{{ index (split "," "a") "x" }}]', "<no value> []"),
        ('{{ list 1 nil (dict "b" 1.5 "a" true) }}', "[1 <nil> map[a:true b:1.5]]"),
        ('{{ print 1 2 "a" 3 }}|{{ println "a" 1 }}', "1 2a3|a 1\n"),
        ('{{ html "<\'&" }} {{ js "\'<=" }} {{ urlquery "a é/" }}', r"&lt;&#39;&amp; \'\u003C\u003D a+%C3%A9%2F"),
        ('{{ repeat 2.0 "a" }} {{ round 1.5 0 1 }}', "aa 1"),
        ('{{ trunc 1 "é" }} {{ print (trunc 1 "é") (trunc -1 "é") | upper }}', "\ufffd É"),
        ("{{ if 0 }}{{ .no.such }}{{ upper }}{{ nil }}{{ 1 2 }}{{ now }}{{ $x = 1 }}{{ end }}fine", "fine"),
    ],
    ids=lambda value: value[:60],
)
def test_renders_as_go_does(source, output):
    assert render(source) == output


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ uper 1 }}", "did you mean upper?"),
        ('{{ env "HOME" }}', 'unknown function "env"'),
        ("{{ toYaml 1 }}", "unknown function"),
        ("{{ $x }}", "not declared"),
        ("{{ with $x := 1 }}{{ end }}{{ $x }}", "not declared"),
        ('{{ $x := 1 }}{{ block "a" 1 }}{{ $x }}{{ end }}', "not declared"),
        ("{{ break }}", "outside of a range"),
        ('{{ range 1 }}{{ block "a" 1 }}{{ continue }}{{ end }}{{ end }}', "outside of a range"),
        ('{{ block "a" 1 }}1{{ end }}{{ block "a" 1 }}2{{ end }}', "defined twice"),
        ('{{ define "a" }}{{ end }}', "top level"),
        ('{{ 1 | "a" }}', "a function must follow"),
        ("{{ .a-b }}", "index ."),
        ("{{ .a[0] }}", 'unexpected "["'),
        ('{{ "a".b }}', "after a literal"),
        ('{{ print "a""b" }}', "unexpected"),
        ("{{ }}", "a value is missing"),
        ("{{ (1 }}", "never closed"),
        ('{{ "a }}', "never closed"),
        ("{{ /* a */ }}", 'unexpected "/"'),
        ("{{/* a */ }}", "a comment must end"),
        ("{{ 08 }}", "not a number"),
        ("{{ 1 + 2 }}", "not a number"),
        (r'{{ "\d" }}', "invalid escape"),
        ("{{ 'ab' }}", "double quotes"),
        ("{{ if $a, $b := 1 }}{{ end }}", 'unexpected ","'),
        ("{{ range 1 }}{{ else if 1 }}{{ end }}", 'unexpected "if"'),
        ("{{ if 1 }}{{ else }}{{ else }}{{ end }}", "unexpected else"),
    ],
)
def test_syntax_errors_count_in_dead_code(source, cause):
    with pytest.raises(TemplateError) as raised:
        compile_template("{{ if false }}\n" + source + "\n{{ end }}")
    assert cause in str(raised.value)
    assert raised.value.line == 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ range .pci.device }}{{ .class | default 1 }}{{ end }}", 'no key "class"; it has vendor'),
        ("{{ .pci.device.vendor }}", "a list has no field"),
        ("{{ .pci.__class__ }}", "no key"),
        ("{{ .pci.keys }}", "no key"),
        ("{{ (first .cpu.cpuid).Name.upper }}", "a string has no field"),
        ('{{ (semver "1").numbers }}', "a version has no field"),
        ('{{ (semver "1").compare (semver "1") }}', "takes no arguments"),
        ('{{ (semver "1").Compare "1" }}', "takes one version"),
        ("{{ nil }}", "not a command"),
        ("{{ $x = 1 }}", "not declared"),
        ("{{ and 0 ($x := 1) }}{{ $x }}", "not declared"),
        ('{{ "a" "b" }}', "only a function"),
        ("{{ upper 1 }}", "upper: argument 1 must be a string, not an integer"),
        ('{{ repeat true "a" }}', "must be an integer, not a boolean"),
        ('{{ "a" | upper "b" }}', "upper: takes 1 argument, not 2"),
        ("{{ eq 1 }}", "at least 2"),
        ("{{ eq 1 1.0 }}", "cannot compare"),
        ("{{ eq true 1 }}", "cannot compare"),
        ("{{ eq list list }}", "cannot compare"),
        ('{{ gt "5" 1 }}', "atoi"),
        ("{{ index .pci.device -1 }}", "out of range"),
        ('{{ range "ab" }}{{ end }}', "cannot range over a string"),
        ("{{ range $a, $b := 2 }}{{ end }}", "one variable"),
        ('{{ template "a" }}', "not defined"),
        ("{{ call .pci }}", "not a function"),
        ('{{ fail "a\\x1b[2J\\n" }}', r"fail: a\x1b[2J\n"),
    ],
)
def test_other_errors_wait_until_they_are_reached(source, cause):
    template = compile_template("a\n" + source)
    with pytest.raises(TemplateError) as raised:
        template.render(DATA)
    assert cause in str(raised.value)
    assert str(raised.value).startswith("line 2: ")


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("\n{{ if 1 }}\n\n", 2),
        ("\n\n{{ end }}", 3),
        ("\n{{ 1\n\n", 2),
        ("a\r\n{{-\n`\n` -}}\n{{/*\n*/}}{{ .x }}", 6),
        ("{{ if 0 }}\n{{ else if .x }}{{ end }}", 2),
        ('{{ template "a" }}\n{{ define "a" }}\n{{ .x }}{{ end }}', 3),
    ],
)
def test_errors_have_their_line(source, line):
    with pytest.raises(TemplateError) as raised:
        render(source)
    assert raised.value.line == line


@pytest.mark.parametrize(
    "change",
    [
        'set $e "vendor" "x"',
        'unset $e "vendor"',
        'merge $e (dict "a" 1)',
        'mergeOverwrite $e (dict "vendor" 1)',
        'set .pci "device" 1',
    ],
)
def test_data_cannot_be_changed(change):
    with pytest.raises(TemplateError, match="only a dict can be changed"):
        render("{{ $e := first .pci.device }}{{ " + change + " }}")


def test_a_deep_merge_copies_the_data_that_it_meets():
    before = copy.deepcopy(DATA)
    source = '{{ mergeOverwrite (dict "e" (last .pci.device)) (dict "e" (dict "a" 1)) }}'
    assert render(source) == "map[e:map[a:1 vendor:15b3]]"
    assert before == DATA


def test_renderings_share_nothing():
    template = compile_template('{{ $d := dict }}{{ $d }}{{ $_ := set $d "a" (until 600000) }}')
    assert [template.render({}), template.render({})] == ["map[]", "map[]"]


PIECES = ["{{", "}}", "{{- ", " -}}", "{{/*", "*/}}", *" \n()|=,.$`'1", ":=", "$a", ".pci", '"a"', "nil", "len "]
PIECES += ["{{if ", "{{range ", "{{else}}", "{{end}}", "{{define ", "{{template "]


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text())
def test_any_source_gives_text_or_an_error_on_one_of_its_lines(source):
    try:
        assert isinstance(render(source), str)
    except TemplateError as error:
        assert 1 <= error.line <= source.count("\n") + 1

"""Calls of template functions, with what Go gives."""

_RESULTS = r"""
printf "%04d|%-4d|%+d|%#x|%o|%b|%.3d" 7 7 7 255 8 5 -1 ⇒ 0007|7   |+7|0xff|10|101|-001
printf "%5s|%.1s|%q|%x|% X" "é" "éa" "a\"\t" "hi" "hi" ⇒     é|é|"a\"\t"|6869|68 69
printf "%.2f|%06.1f|%e|%g|%.0f" 3.14159 -2.55 1234.5 1e6 2.5 ⇒ 3.14|-002.5|1.234500e+03|1e+06|2
printf "%c|%U|%q|%t|%T|%%" 65 233 65 true 1.5 ⇒ A|U+00E9|'A'|true|float64|%
printf "%[2]s%[1]s|%[3]*[1]s|%[9]s" "a" "b" 3 ⇒ ba|  a|%!s(BADINDEX)
printf "%d|%s|%d|%s" "12" 12 nil ⇒ %!d(string=12)|%!s(int=12)|%!d(<nil>)|%!s(MISSING)
printf "%s" "a" "b" 1 ⇒ a%!(EXTRA string=b, int=1)
printf "%02d|%q|%" (list 1 2) (dict "a" "b") ⇒ [01 02]|map["a":"b"]|%!(NOVERB)
list (upper "straße") (lower "ΑΣ İ") (swapcase "aÉ") ⇒ [STRAßE ασ i Aé]
list (title "it's a_b c-d") (untitle "AB CD") (initials "ab cd") ⇒ [It'S A_b C-D aB cD ac]
list (snakecase "HTTPServer two") (kebabcase "a_bC") (camelcase "_http__server") ⇒ [http_server_two a-b-c _Http_Server]
list (snakecase "Bld4Floor3") (snakecase "HTTP2xx") (camelcase "AVX_vnni") ⇒ [bld4_floor3 http_2xx AvxVnni]
list (trim "\u00a0a\n") (len (trim "\x1c")) (nospace " a b") (trimAll "-_" "-a_b_") ⇒ [a 1 ab a_b]
list (trimPrefix "a" "aab") (trimSuffix "b" "abb") (replace "" "-" "ab") (repeat 2 "ab") ⇒ [ab ab -a-b- abab]
list (trunc 3 "éab") (trunc -2 "abc") (trunc -9 "abc") (substr -1 2 "abc") (substr 1 -1 "abc") ⇒ [éa bc abc ab bc]
list (abbrev 5 "abcdefg") (abbrev 3 "abcd") (abbrevboth 5 10 "1234 5678 9123") ⇒ [ab... abcd ...5678...]
abbrevboth 12 8 "1234 5678 9123" ⇒ ... 9123
list (contains "b" "abc") (hasPrefix "b" "abc") (hasSuffix "c" "abc") (plural "a" "b" 0) ⇒ [true false true b]
list (quote "a\n" nil 1) (squote 1) (cat "a" nil 1) hello ⇒ ["a\n" "1" '1' a 1 Hello!]
nindent 1 "a\nb" | quote ⇒ "\n a\n b"
list (wrap 3 "a bbbbb c d" | quote) (wrapWith 3 "|" "a bbbbb c d") ⇒ ["a\nbbbbb\nc d" a|bbb|bb|c d]
list (join "-" (list 1 nil 2.5)) (sortAlpha (list 9 10 "B")) (toStrings 1) (toString nil) ⇒ [1-2.5 [10 9 B] [1] <nil>]
list (splitList "" "aé") (len (splitList "," "")) (splitn "-" 2 "a-b-c") ⇒ [[a é] 1 map[_0:a _1:b-c]]
list (b64enc "nfd?") (b64dec "bm\nZk") (b32enc "nfd") (b32dec "NZTGI===") ⇒ [bmZkPw== nfd NZTGI=== nfd]
b64dec "bmZk!" ⇒ illegal base64 data at input byte 4
list (sha1sum "a" | trunc 6) (sha256sum "a" | trunc 6) (sha512sum "a" | trunc 6) ⇒ [86f7e4 ca9781 1f40fc]
adler32sum "a" ⇒ 6422626
list (base "/a/b/") (base "") (dir "a") (ext "a.b/.rc") (clean "//a/../b") (osIsAbs "/") ⇒ [b . . .rc /b true]
pick (urlParse "HTTP://u:p@h:80/a%20b?q#f") "scheme" "hostname" "path" ⇒ map[hostname:h path:/a b scheme:http]
urlParse "http://u:p@[::1]:80/a b?q=1#f" | urlJoin ⇒ http://u:p@[::1]:80/a%20b?q=1#f
list (regexMatch "c$" "c\n") (regexMatch "(" "a") (regexFind "a|ab" "ab") ⇒ [false false a]
list (regexFindAll "a*" "baaac" -1 | join ",") (regexFindAll "." "abc" 2) ⇒ [,aaa, [a b]]
list (regexReplaceAll "a*" "baaac" "-") (regexReplaceAll "" "éa" "-") ⇒ [-b-c- -é-a-]
regexReplaceAll "(?P<n>a)(x)?" "ab" "$1x|${1}x|$n|$2|$$|$" ⇒ |ax|a||$|$b
list (regexReplaceAllLiteral "a" "ab" "$0") (regexQuoteMeta "a.b-c") ⇒ [$0b a\.b-c]
list (regexSplit "(,)" "a,b," -1 | join "|") (regexSplit "," "a,b,c" 2) (regexSplit "" "ab" -1) ⇒ [a|b| [a b,c] [a b]]
list (atoi "-042") (atoi " 1") (atoi "1_0") (atoi "99999999999999999999") ⇒ [-42 0 0 9223372036854775807]
list (int "010") (int "08") (int "0x1f") (int "4.00") (int "4.5") (int -3.9) (int true) (int nil) ⇒ [8 0 31 4 0 -3 1 0]
list (float64 "010") (float64 " 1") (float64 "1e999") (toDecimal "0777") (toDecimal 9) ⇒ [10 0 0 511 0]
list (add 9223372036854775807 1) (mul 2 "3") (div -7 2) (mod -7 3) (max 1 "10") ⇒ [-9223372036854775808 6 -3 -1 10]
list (addf 0.1 0.2) (subf 1 0.9) (mulf 1.1 1.1) (divf 2 3) (minf 2 "1.5") ⇒ [0.3 0.1 1.21 0.6666666666666667 1.5]
list (floor -1.1) (ceil "1.1") (round 2.5 0) (round -2.4 0) (round 1.3 0 0.2) ⇒ [-2 2 3 -3 2]
list (until -2) (untilStep 1 8 3) (untilStep 1 3 0) (seq 3) (seq 3 1) (seq 0 5 10)
    ⇒ [[0 -1] [1 4 7] [] 1 2 3 3 2 1 0 5 10]
list (append (list 1) 2) (prepend (list 1) 2) (concat (list 1) (tuple 2)) (reverse (until 2))
    ⇒ [[1 2] [2 1] [1 2] [1 0]]
list (first list) (mustLast (until 2)) (rest (until 2)) (initial (until 2)) (chunk 2 (until 3))
    ⇒ [<nil> 1 [1] [0] [[0 1] [2]]]
list (uniq (list 1 1.0 true "1" 1 (list 1) (list 1))) (without (list 1 2 1.0) 1) ⇒ [[1 1 true 1 [1]] [2 1]]
list (has true (list 1)) (has "a" nil) (has "a" (list "a")) (deepEqual (dict "a" 1) (dict "a" 1))
    ⇒ [false false true true]
list (compact (list 0 "" "a" nil)) (slice (until 4) 1 3) (slice (until 4) "3") ⇒ [[a] [1 2] [3]]
list (dict 1 2 "a") (get dict "a") (set dict "a" 1) (unset (dict "a" 1) "a") (hasKey nil "a")
    ⇒ [map[1:2 a:]  map[a:1] map[] false]
list (omit (dict "a" 1 "b" 2) "a") (pluck "a" (dict "a" 1) dict) (dig "a" "b" 5 (dict "a" dict)) ⇒ [map[b:2] [1] 5]
merge (dict "a" 1 "b" 0 "n" (dict "x" 1)) (dict "a" 2 "b" 2 "n" (dict "x" 2 "y" 2)) ⇒ map[a:1 b:2 n:map[x:1 y:2]]
mergeOverwrite (dict "a" 1 "n" (dict "x" 1)) (dict "a" 0 "n" (dict "y" 2)) ⇒ map[a:0 n:map[x:1 y:2]]
list ($d := dict "a" dict) (set (deepCopy $d).a "b" 1) ⇒ [map[a:map[]] map[b:1]]
list (default 1 0) (default 1 "0") (coalesce "" 2) (empty dict) (all) (any 0) (ternary 1 2 false)
    ⇒ [1 0 2 true true false 2]
list (kindOf nil) (kindOf list) (kindIs "map" dict) (typeOf 1.5) (typeIsLike "int" 1)
    ⇒ [invalid slice true float64 true]
toRawJson (dict "b" (list 1e21 1e-7 1e6 nil) "a" "<é\u2028\xff") ⇒ {"a":"<é\u2028\ufffd","b":[1e+21,1e-7,1000000,null]}
toPrettyJson (dict "a" (list "<") "b" dict) | replace "\n" "|" ⇒ {|  "a": [|    "\u003c"|  ],|  "b": {}|}
mustFromJson `{"a": [1000000, null]}` ⇒ map[a:[1e+06 <nil>]]
list ($v := semver "v1.02-rc.1+b") $v.Minor $v.Prerelease $v.Original ⇒ [1.2.0-rc.1+b 2 rc.1 v1.02-rc.1+b]
list ((semver "1-10").Compare (semver "1-9")) (semver "1" | (semver "1-a").LessThan) ⇒ [1 true]
list (semverCompare ">1.2" "1.2.9") (semverCompare "<=1.2" "1.2.9") (semverCompare "!=1.x" "1.5") ⇒ [false true false]
list (semverCompare ">=5.15" "6.8.0-45") (semverCompare ">=5.15-0, <7" "6.8.0-45") ⇒ [false true]
list (semverCompare "~1.2.3" "1.3") (semverCompare "^1.2" "1.9") (semverCompare "^0.0.3" "0.0.4") ⇒ [false true false]
list (semverCompare "1.2 - 1.4" "1.4.5") (semverCompare "<1 || > 2 , < 4" "3") (semverCompare "*" "3")
    ⇒ [true true true]
"""
RESULTS = [tuple(line.split(" ⇒ ")) for line in _RESULTS.strip().replace("\n    ⇒", " ⇒").split("\n")]

FAILURES = [
    'substr 4 2 "abcdef"',
    'repeat -1 "a"',
    "atoi 1",
    "div 1 0",
    "mod 1 0",
    "divf 1 0",
    'addf "nan"',
    'first "a"',
    'slice "abc" 1',
    "slice (list 1) 2",
    "chunk 0 (list 1)",
    'has 1 "a"',
    'dig "a" "b" 0 (dict "a" 1)',
    'ternary 1 2 "true"',
    'mustRegexMatch "(" "a"',
    'regexFind "a(?=b)" "ab"',
    'mustFromJson "NaN"',
    'toRawJson (float64 "inf")',
    'semver "1.2.3.4"',
    'semver "1-01"',
    'semverCompare "about 1" "1"',
    'semverCompare "1,," "1"',
    'urlParse "http://h:port"',
    'urlParse "/%zz"',
    'urlJoin (dict "host" 1)',
]

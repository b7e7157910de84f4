"""Runs rendered scripts in real shells: a value comes out byte for byte, and nothing in it runs."""

import random
import subprocess

import pytest

from kubedag.templates.renderer import TemplateError
from tests.templates.shell_fuzzing import INSTALLED as SHELLS
from tests.templates.support import render_script

pytestmark = pytest.mark.asyncio(loop_scope="module")

FRAGMENTS = [
    *"'\"`\\$ \t\n\r;&|<>(){}[]*?#~!=,%-/:.\x01\x7f",
    *["$(touch ran)", "`touch ran`", "; touch ran #", "\ntouch ran\n", "a[$(touch ran)]", "'\\''", "\\\n", "\\n"],
    *["EOF", "\nEOF\n", "EOF)", "\tEOF", "E", "$HOME", "${x}", "{a,b}", "{{ ds }}", "esac", "a b", "7", "é", "한ā", ""],
]
# Each prints <VALUE>. V stands for the place of the value.
PORTABLE = [
    "show V",
    "show 'V'",
    'show "V"',
    'x=V; show "$x"',
    "printf %s \\<V\\>",
    "show \\V",
    'x=; show "$xV"',
    "x=; show $xV''",
    'x="\\V"; show "${x#?}"',
    'x="$V"; show "${x#?}"',
    'x=$V; show "${x#?}"',
    "x='\\V'; show \"${x#?}\"",
    'printf %s "$(show V)"',
    'printf %s "$(printf %s "$(show \'V\')")"',
    'x=`show V`; printf %s "$x"',
    'printf %s "`show "V"`"',
    'printf %s "`show \\"V\\"`"',
    'x=`y=\\`show \'V\'\\`; printf %s "$y"`; printf %s "$x"',
    'show "${unset:-V}"',
    "show ${unset:-V}",
    "show ${unset:-'V'}",
    'show "${unset:-"V"}"',
    'show "${unset:-${other:-V}}"',
    'x=V; y="${x}!"; [ "${y#V}" = ! ] && show "$x"',
    'x=V; y="${x}!"; [ "${y#\'V\'}" = ! ] && show "$x"',
    "cat <<EOF | chop\n<V>\nEOF",
    "cat <<EOF | chop\n<${unset:-V}>\nEOF",
    "cat <<EOF | chop\n$(show V)\nEOF",
    "cat <<'EOF' | chop\n<V>\nEOF",
    "cat <<-\\EOF | chop\n\t<V>\n\tEOF",
    'cat <<"THE END" | chop\n<V>\nTHE END',
    "printf '<'; cat <<'EOF' | chop\nV\nEOF\nprintf '>'",
    "printf '<'; cat <<EOF | chop\nV\nEOF\nprintf '>'",
    "printf %s \"$(cat <<'EOF'\n<V>\nEOF\n)\"",
    ": <<A; : <<'B'; show V\nit's \"V\nA\n`$(V\\\nB",
    "# it's V\nshow V # \"V",
    "x=a#'V'; show \"${x#a?}\"",
    "x=V; case $x in V) show V;; *) echo no;; esac",
    'printf %s "$(case a in b) ;; (c) ;; a) show V;; esac)"',
    'printf %s "$(case a\nin a) (:) ;; esac; show V)"',
    'x="$(case a in a) ;; esac)V"; show "$x"',
    ': $((1 << 2)) "${#x}"; show V',
    'for x in V; do show "$x"; done',
    "f() { show 'V'; }; f",
]
BASH_ONLY = [
    "show $'V'",
    "x=$'\\'V\\t'; x=${x#?}; show \"${x%?}\"",
    "x=$'\\V\\t'; x=${x#?}; show \"${x%?}\"",
    'show $"V"',
    'a=(x V); [ ${#a[@]} = 2 ] && show "${a[1]}"',
    'declare -a a=([3]=V); show "${a[3]}"',
    'x=V; [[ $x == V && ( -z V || -n "V" ) ]] && show "$x"',
    "x=V; [[ a$x =~ ^(b|aV)$ ]] && show V",
    'x=a; show "${x/a/V}"',
    "cat <(show V)",
    "printf '<'; chop <<< V; printf '>'",
    "printf %.0s%s {x,\\<V\\>}",
    "(( 1 << 2 )); show V",
    'bash -c \'printf "<%s>" "$1"\' - V',
]
ROUTES = [
    "{{ N }}",
    "{% for each in [N] %}{{ each }}{% endfor %}",
    "{{ same(N) }}",
    "{% set kept %}{{ N }}{% endset %}{{ kept }}",
    "{% filter replace('zz', 'y') %}{{ N }}{% endfilter %}",
    "{{ same(N) ~ '' }}",
    "{{ [same(N)] | join | safe }}",
    "{% call around() %}{{ N }}{% endcall %}",
    "{{ N if true else '' }}",
    "{{ N[:1] }}{{ N[1:] }}",
]
PRELUDE = """\
{% macro same(x) %}{{ x }}{% endmacro %}{% macro around() %}{{ caller() }}{% endmacro %}
show() { [ $# = 1 ] && printf '<%s>' "$1"; }
chop() { all=$(cat; echo .); printf %s "${all%??}"; }
"""


def run(shell, script, folder):
    (folder / "script").write_bytes(script.encode())
    done = subprocess.run([*shell.split(), "script"], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    assert not (folder / "ran").exists()
    assert done.stderr == b""
    return done.stdout.decode()


@pytest.mark.parametrize("place", PORTABLE + BASH_ONLY)
async def test_a_value_comes_out_as_it_went_in(renderer, tmp_path, place):
    chance = random.Random(place)
    values = ["", "EOF", "a b", "a,b", "if"]
    values += ["".join(chance.choices(FRAGMENTS, k=chance.randint(1, 6))) for _ in range(20)]
    lines = [place.replace("V", chance.choice(ROUTES).replace("N", f"v[{index}]")) for index in range(len(values))]
    script = await render_script(renderer, PRELUDE + "".join(f"{line}\nprintf '\\0'\n" for line in lines), v=values)
    for shell in SHELLS:
        if shell == "bash" or place in PORTABLE:
            assert run(shell, script, tmp_path).split("\0")[:-1] == [f"<{value}>" for value in values], shell


@pytest.mark.parametrize("shell", SHELLS)
async def test_a_quoted_document_keeps_its_own_text(renderer, tmp_path, shell):
    template = "#!/bin/sh\ncat <<'EOF'\n$HOME `id` \\$ \\\n\"{{ v }}\" ${{ v }} \\{{ v }}\nEOF\n"
    script = await render_script(renderer, template, v="'$")
    assert script.startswith("#!/bin/sh\n")
    assert run(shell, script, tmp_path) == "$HOME `id` \\$ \\\n\"'$\" $'$ \\'$\n"


@pytest.mark.parametrize(
    "template",
    [
        "echo $((V + 1))",
        'echo "$(( (1) + "V" ))"',
        "echo $[V]",
        "echo $(( ${x:-V} ))",
        "echo $(( $(echo V) ))",
        "((V))",
        "for ((i = 0; i < V; i++)); do :; done",
        "[[ V -eq 1 ]]",
        'if [[ a && 1 -lt "V" ]]; then :; fi',
        "[[ -v V ]]",
        "[ -v V ]",
        "echo ${a[V]}",
        "echo ${x:V}",
        "echo ${x:0:V}",
        "echo ${x_V}",
        "a[V]=1",
        "a=([V]=1)",
        "let x=V",
        "declare -i x=V",
        "declare -a x=V",
        "declare V=1",
        "unset V",
        "printf -v V 1",
        "n=V; echo $((n + 1))",
        'n=V; [[ "$n" -gt 1 ]]',
        "cat <<EOF\n$((V))\nEOF",
        "cat <<V\nx",
        "echo >&V",
        'eval "echo V"',
        "trap 'echo V' EXIT",
        "sudo /bin/bash -o pipefail -ec 'echo V'",
        "bash <<EOF\necho V\nEOF",
    ],
)
async def test_a_value_is_refused_where_it_cannot_stay_text(renderer, template):
    with pytest.raises(TemplateError, match=r"^bash, line [23]: the value .* cannot stay text .*\| raw"):
        await render_script(renderer, "true\n" + template.replace("V", "{{ v }}"), v="a[$(touch ran)]")


@pytest.mark.parametrize("shell", SHELLS)
async def test_whole_numbers_pass_into_arithmetic(renderer, tmp_path, shell):
    script = await render_script(renderer, "x=1; echo $(({{ 7 }} + x-{{ -2 }} + $(echo {{ '1' }})))")
    assert run(shell, script, tmp_path) == "11\n"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("load --day={{ ds }} {{ ts }} {{ 1.5 }}", "load --day=2024-03-01 2024-03-01T00:00:00+09:00 1.5"),
        ('echo "{{ logical_date }}" {{ "a b" }}', "echo \"2024-03-01 00:00:00+09:00\" 'a b'"),
        ("cat <<'EOF'\n$x {{ ds }}\nEOF", "cat <<'EOF'\n$x 2024-03-01\nEOF"),
        ("echo ${#a[@]} {1..{{ 3 }}}; [[ $x -gt {{ 3 }} ]]", "echo ${#a[@]} {1..3}; [[ $x -gt 3 ]]"),
        ("echo {{ 2 }}>file; {{ 'A=b' }}", "echo '2'>file; 'A=b'"),
        ("run {{ '--all' if false else '' }}{{ '-v' if false }}", "run "),
        ("{% macro go(x) %}cd {{ x }} && ls{% endmacro %}{{ go('a b') }}", "cd 'a b' && ls"),
        ("{{ 'a | b' | raw }}; {% raw %}awk '{{x}}'{% endraw %}", "a | b; awk '{{x}}'"),
    ],
)
async def test_harmless_values_and_raw_code_stay_readable(renderer, template, expected):
    assert await render_script(renderer, template) == expected


@pytest.mark.parametrize("line", ["#!/bin/bash {{ v }}", "#!{{ v }}", "#{{ '' }}!/bin/sh {{ v }}"])
async def test_a_value_cannot_choose_the_shell_or_its_flags(renderer, line):
    with pytest.raises(TemplateError, match="in a shebang"):
        await render_script(renderer, f"{line}\ntrue", v="-c date")


@pytest.mark.parametrize(("value", "name"), [("a\0", "NUL"), ("\udc80", "lone surrogate")])
@pytest.mark.parametrize("template", ["echo {{ v }}", "echo {{ v | raw }}"])
async def test_characters_that_no_script_can_hold_are_refused(renderer, template, value, name):
    with pytest.raises(TemplateError, match=name):
        await render_script(renderer, template, v=value)


async def test_any_script_is_rendered_or_refused_with_a_reason(renderer):
    chance = random.Random(1)
    pieces = [
        *"'\"`\\$ \n;|<>()[]}#=a",
        "<<",
        "$(",
        "${ ",
        "$((",
        "[[ ",
        "case a in ",
        "$'",
        "<<'a'\n",
        *["{{ v }}"] * 4,
    ]
    for _ in range(400):
        template = "".join(chance.choices(pieces, k=12))
        try:
            script = await render_script(renderer, template, v="$(touch ran)")
        except TemplateError as error:
            assert "cannot stay text" in str(error), template
        else:
            assert "touch" not in script.removeprefix("_kubedag_1='$(touch ran)'; "), template
            assert "\0" not in script, template

import pytest

from kubedag.templates.syntax import check_syntax


@pytest.mark.parametrize("text", ["", "{{ 9**(9**9) }}", "${#a[@]} {{ x | raw }} {{ y | ds }}", "{% do f() %}"])
def test_a_sound_template_passes_without_being_run(text):
    assert check_syntax(text) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n{% if x %}", "line 2: Unexpected end of template"),
        ("{{ x | ds_nodsh }}", 'no filter "ds_nodsh". Did you mean "ds_nodash"?'),
        ("{{ x is nice }}", 'no test "nice"'),
        ("{% include 'a.sh' %}", "cannot include"),
        ("{{ " + "[" * 9999, "nested too deeply"),
        ("{{ " + "9" * 9999 + " }}", "digits"),
        ("{{ x }}\0", "NUL"),
        ("{{ x }}" * 200_000, "longer than"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_broken_template_gets_a_reason(text, message):
    assert message in check_syntax(text)

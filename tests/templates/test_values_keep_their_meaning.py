"""What an expression gives is the value that its author meant, or an error."""

import pytest

from kubedag.templates.renderer import TemplateError
from tests.templates.support import CONTEXT, lookup, render, render_script

pytestmark = pytest.mark.asyncio(loop_scope="module")

METHODS = [name for name in dir(dict) if not name.startswith("_")]


async def typed(renderer, value, **context):
    fields = {"python": {"kwargs": {"x": value}}}
    rendered = await renderer.render(fields, CONTEXT | context, lookup, typed=["python.kwargs"])
    return rendered["python"]["kwargs"]["x"]


@pytest.mark.parametrize("value", [False, None, 0, 2**70, 0.1, "", "1", "false", "[1]", "{{ ds }}", [1, {"a": None}]])
async def test_a_lone_expression_keeps_its_type_at_any_depth(renderer, value):
    got = await typed(renderer, [{"deep": "{{ item }}"}, "{{ item }}\n"], item=value)
    assert repr(got) == repr([{"deep": value}, value])


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ 1 | string }}", "1"),
        ("n={{ 1 }}", "n=1"),
        (" {{ 1 }}", " 1"),
        ("{{ 1 }}{{ 2 }}", "12"),
        ("{% if true %}{{ 1 }}{% endif %}", "1"),
        ("{{ 1 if false }}", ""),
        ("{{ logical_date }}", "2024-03-01 00:00:00+09:00"),
        ("{{ macros.timedelta(hours=1) }}", "1:00:00"),
        ("{{ 'nan' | float }}", "nan"),
        ("{{ {1: (logical_date.date(), true)} }}", {"1": ["2024-03-01", True]}),
        ("{{ params.sizes | map('string') }}", ["1", "2"]),
    ],
)
async def test_only_a_lone_json_value_is_not_text(renderer, template, expected):
    assert await typed(renderer, template) == expected


async def test_other_fields_stay_text(renderer):
    fields = {"trigger": {"conf": {"n": "{{ 1 }}"}, "logicalDate": "{{ 1 }}"}}
    rendered = await renderer.render(fields, CONTEXT, lookup, typed=["trigger.conf"])
    assert rendered == {"trigger": {"conf": {"n": 1}, "logicalDate": "1"}}


@pytest.mark.parametrize(
    ("template", "message"),
    [("{{ [nope] }}", "undefined"), ("{{ {1: 0, '1': 0} }}", "two keys"), ("{{ ['\\ud800'] }}", "surrogate")],
)
async def test_a_typed_value_that_would_change_is_refused(renderer, template, message):
    with pytest.raises(TemplateError, match=rf"^python\.kwargs\.x: .*{message}"):
        await typed(renderer, template)


@pytest.mark.parametrize("name", METHODS)
async def test_a_key_comes_before_a_method_of_its_name(renderer, name):
    mapping = {name: "mine"}
    template = "{{ item.N }} {{ params.N }} {{ dag_run.conf.N }} {{ [item] | map(attribute='N') | join }}"
    rendered = await render(renderer, template.replace("N", name), item=mapping, params=mapping, conf=mapping)
    assert rendered == "mine mine mine mine"
    assert await render(renderer, f"{{{{ item.{name} | default('none') }}}}", item={}) == "none"
    for spelling in (f"item.{name}", f"item['{name}']"):
        with pytest.raises(TemplateError, match=f'no key "{name}"'):
            await render(renderer, f"{{% if {spelling} %}}yes{{% endif %}}", item={})


async def test_a_call_still_reaches_the_method(renderer):
    template = "{% for k, v in item.items() %}{{ k }}={{ v }} {% endfor %}{{ item.get('get') }} {{ item.items }}"
    item = {"items": 1, "get": 2}
    assert await render(renderer, template, item=item) == "items=1 get=2 2 1"
    assert await render_script(renderer, "echo {{ v.get('get') }} {{ v.items }}", v=item) == "echo 2 1"
    with pytest.raises(TemplateError, match="unsafe"):
        await render(renderer, "{{ item.clear() }}", item={"clear": 1})


@pytest.mark.parametrize(
    "expression",
    [
        *("ds.upper", "logical_date.isoformat", "ti.xcom_pull", "macros.random", "macros.datetime", "lipsum", "range"),
        *("[ds.upper]", "'a' ~ ds.upper", "ds.upper | string", "'%s' % ds.upper", "[ds.upper] | join", "var.value.get"),
        *("params.sizes.count", "'late' if logical_date.is_past else 'early'", "ds.upper | raw"),
    ],
)
async def test_a_function_is_never_written_as_text(renderer, expression):
    for rendering in (render, render_script, typed):
        with pytest.raises(TemplateError, match="is a function, and not a value"):
            await rendering(renderer, f"{{{{ {expression} }}}}")


async def test_a_function_can_still_be_named_and_called_later(renderer):
    assert await render(renderer, "{% set add = macros.ds_add %}{{ add(ds, 1) }}") == "2024-03-02"


async def test_a_sequence_that_was_not_read_is_not_written_as_text(renderer):
    with pytest.raises(TemplateError, match=r"\| list"):
        await render(renderer, "{{ params.sizes | map('string') }}")


async def test_tojson_writes_dates_as_an_xcom_does(renderer):
    value = "[{'at': logical_date}, {logical_date.date(): (macros.timedelta(minutes=1), logical_date.time())}]"
    expected = '[{"at": "2024-03-01T00:00:00+09:00"}, {"2024-03-01": [60.0, "00:00:00"]}]'
    assert await render(renderer, f"{{{{ {value} | tojson }}}}") == expected
    with pytest.raises(TemplateError, match="regoin"):
        await render(renderer, "{{ [params.regoin] | tojson }}")

import pytest

from kubedag.templates.renderer import TemplateError
from tests.conformance.recorded import cases
from tests.templates.support import CONTEXT, lookup, render

pytestmark = pytest.mark.asyncio(loop_scope="module")


# Airflow 3 dropped execution_date; kubedag keeps it.
@pytest.mark.parametrize(
    "case", [case for case in cases("templates") if "execution_date" not in case["template"]], ids=lambda c: c["id"]
)
async def test_templates_render_as_airflow_recorded(renderer, case):
    given = case["context"]
    context = given | {"timezone": "UTC", "params": given["params"] | given["conf"]}
    rendering = renderer.render({"text": case["template"]}, context, lookup)
    if "error" in case["expected"]:
        with pytest.raises(TemplateError):
            await rendering
    else:
        assert await rendering == {"text": case["expected"]["output"]}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ ds }} {{ ts }} {{ execution_date }}", "2024-03-01 2024-03-01T00:00:00+09:00 2024-03-01 00:00:00+09:00"),
        ("{{ prev_ds }} {{ next_ds_nodash }} {{ next_execution_date.day }}", "2024-02-29 20240302 2"),
        ("{{ yesterday_ds }} {{ tomorrow_ds_nodash }}", "2024-02-29 20240302"),
        ("{{ dag }} {{ dag.owner }} {{ dag.timezone.name }} {{ task.retries }}", "<DAG: sales> data Asia/Seoul 3"),
        ("{{ task_instance_key_str }} {{ task_instance.map_index }}", "sales__load__20240301 -1"),
        ("{{ dag_run.execution_date | ds }} {{ dag_run.run_type }}", "2024-03-01 scheduled"),
        ("{{ dag_run.get_task_instances(state='failed') | map(attribute='task_id') | join }}", "extract"),
        ("{{ dag_run.get_task_instance('extract').state }}", "failed"),
        ("{{ var.value.bucket }} {{ var.json.settings.depth }} {{ var.value['bucket'] }}", "lake 3 lake"),
        ("{{ var.value.get('no', 1) }} {{ var.json.get('no', None) }} {{ var.value.no | default(2) }}", "1 None 2"),
        ("{{ ti.xcom_pull('a', key='absent') }} {{ ti.xcom_pull('a', key='absent', default=0) }}", "None 0"),
        ("{{ (logical_date + macros.dateutil.relativedelta.relativedelta(months=-1)) | ds }}", "2024-02-01"),
        ("{{ macros.dateutil.parser.parse(ts).astimezone(macros.dateutil.tz.gettz('UTC')).hour }}", "15"),
        (
            "{{ macros.datetime.strptime(ds, '%Y-%m-%d').year }} {{ macros.datetime(2024, 1, 2) | ds }}",
            "2024 2024-01-02",
        ),
        ("{{ macros.uuid.uuid4() | string | length }} {{ macros.random() < 1 < macros.time.time() }}", "36 True"),
        ("{{ macros.json.loads('[1]') }} {{ macros.yaml.safe_load('a: 1') }}", "[1] {'a': 1}"),
        ("{{ macros.ds_format_locale(ds, '%Y-%m-%d', 'MMMM', 'de_DE') }}", "März"),
        ("{{ macros.datetime_diff_for_humans(logical_date, data_interval_end) }}", "1 day before"),
        ("{% set n = namespace(sum=0) %}{% set n.sum = 3 %}{{ n.sum }} {{ namespace }}", "3 shop"),
        ("{% for i in range(2) %}{{ i }}{{ loop.last }}{% endfor %}", "0False1True"),
        ("${#a[@]} {#} {{ '${#b}' }}{# gone #}", "${#a[@]} {#} ${#b}"),
    ],
)
async def test_airflows_names_work_in_the_dags_time_zone(renderer, template, expected):
    assert await render(renderer, template) == expected


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ({"schedule": "0 0 * * 1-5"}, "2024-02-29 2024-03-04"),
        ({"schedule": "@monthly"}, "2024-02-01 2024-04-01"),
        ({"schedule": "2d"}, "2024-02-28 2024-03-03"),
        ({"run_type": "manual"}, "2024-03-01 2024-03-01"),
    ],
)
async def test_previous_and_next_dates_follow_the_schedule(renderer, context, expected):
    assert await render(renderer, "{{ prev_ds }} {{ next_ds }}", **context) == expected


async def test_xcom_pull_passes_its_arguments_on(renderer):
    pulled = await renderer.evaluate(
        "{{ ti.xcom_pull(('a', 'b'), map_indexes=range(2), run_id='r') }}", CONTEXT, lookup
    )
    assert pulled == {
        "task_ids": ["a", "b"],
        "key": "return_value",
        "dag_id": None,
        "run_id": "r",
        "default": None,
        "map_indexes": [0, 1],
        "include_prior_dates": False,
    }


async def test_nested_strings_are_rendered_and_the_input_is_left_alone(renderer):
    fields = {"args": {"day": ["{{ ds }}", 1, None]}, "plain": "x\n"}
    assert await renderer.render(fields, CONTEXT, lookup) == {"args": {"day": ["2024-03-01", 1, None]}, "plain": "x\n"}
    assert fields["args"]["day"][0] == "{{ ds }}"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (" {{ params.sizes }}\n", [1, 2]),
        ("{{ params.sizes | map('string') }}", ["1", "2"]),
        ("{{ [range(2), logical_date, 2**70] }}", [[0, 1], "2024-03-01T00:00:00+09:00", 2**70]),
        ("{{ '[1]' }}", "[1]"),
    ],
)
async def test_an_expression_keeps_its_type(renderer, template, expected):
    assert await renderer.evaluate(template, CONTEXT, lookup) == expected


@pytest.mark.parametrize("template", ["a{{ 1 }}", "{{ 1 }}{{ 2 }}", "{{ ti }}", "{{ [nope] }}", "plain"])
async def test_only_one_json_expression_can_be_evaluated(renderer, template):
    with pytest.raises(TemplateError, match=r"^forEach: "):
        await renderer.evaluate(template, CONTEXT, lookup)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("a\n{{ run_idd }}", 'title, line 2: "run_idd" is undefined. Did you mean "run_id"?'),
        ("{{ [nope] }}", '"nope" is undefined'),
        ("{{ ti.xcom_pul() }}", 'Did you mean "xcom_pull"?'),
        ("{{ 'x' ~ [1] | map('string') }}", "Add `| list`"),
        ("{{ [[1] | select] }}", "Add `| list`"),
        ("{{ conn.db.host }}", "`connections`"),
        ("{{ var.value.get('api_token', '') }}", "is named like a secret"),
        ("{{ var.value.nope }}", 'no Variable "nope"'),
        ("{{ var.json.bucket }}", '"bucket" is not JSON'),
        ("{{ ti.xcom_pull('ghost') }}", 'title: no task "ghost"'),
        ("{{ ti.xcom_pull([1]) }}", "task_ids must be"),
        ("{{ 1 / 0 }}", "ZeroDivisionError"),
        ("{{ ds", "title: unexpected end"),
        ("{{ '\\x00' }}", "NUL"),
        ("{{ '\\ud800' }}", "lone surrogate"),
    ],
)
async def test_an_error_is_one_line_that_names_the_cause(renderer, template, message):
    with pytest.raises(TemplateError) as raised:
        await render(renderer, template)
    assert message in str(raised.value)
    assert str(raised.value).isprintable()

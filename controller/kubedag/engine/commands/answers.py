"""Reads the data of a signal as the answer to a task's question, and refuses one that does not fit."""

import json

from kubedag.engine.errors import Conflict
from kubedag.engine.state.questions import Form
from kubedag.resources.hints import closest, did_you_mean
from kubedag.resources.values import Json

OPTIONS, _PARAMS = "chosen_options", "params_input"  # as in Airflow's API
_APPROVAL = ["Approve", "Reject"]


def answer_to(form: Form, data: object, is_rejection: bool) -> Json:
    """`data` has those two keys, or is only the options. Raises Conflict."""
    given = data if isinstance(data, dict) else {OPTIONS: data}
    if given.keys() - {OPTIONS, _PARAMS}:
        raise _wrong(f'the data takes only "{OPTIONS}" and "{_PARAMS}". Put params under the second')
    return {OPTIONS: _options(form, given.get(OPTIONS), is_rejection), _PARAMS: _params(form, given.get(_PARAMS))}


def rejects(form: Form, answer: Json) -> bool:
    return form.options == _APPROVAL and answer[OPTIONS] == _APPROVAL[1:]


def _options(form: Form, given: object, is_rejection: bool) -> list[str]:
    offered = f"The options are {json.dumps(form.options, ensure_ascii=False):.500}"
    if is_rejection:
        if form.options != _APPROVAL or given is not None:
            raise _wrong(f"only an approval can be rejected, and then with no option. {offered}")
        return _APPROVAL[1:]
    if given is None and (form.options == _APPROVAL or len(form.options) == 1):
        return form.options[:1]
    chosen = [given] if isinstance(given, str) else given
    if not (chosen and isinstance(chosen, list)):
        raise _wrong(f"choose {'one or more' if form.multiple else 'one'}. {offered}")
    for each in chosen:
        if each not in form.options:
            raise _wrong(f"{json.dumps(each, ensure_ascii=False):.80} is not an option. {offered}")
    if len(chosen) > 1 and not form.multiple:
        raise _wrong(f"choose only one. {offered}")
    return list(dict.fromkeys(chosen))


def _params(form: Form, given: object) -> Json:
    if not isinstance(given := {} if given is None else given, dict):
        raise _wrong(f'"{_PARAMS}" must be an object')
    for name in given.keys() - form.rules.keys():
        known = f"It has: {', '.join(form.rules):.300}" if form.rules else "It has none"
        raise _wrong(f'the task has no param "{name:.80}"{did_you_mean(closest(name, form.rules), known)}')
    params = dict.fromkeys(form.rules) | form.values | given
    if params and (why := _find_breaches(form, params)):
        raise _wrong(why)
    return params


def _find_breaches(form: Form, params: Json) -> str | None:
    """The task checks the rules that cannot be checked here, and asks again."""
    from kubedag.resources.param_rules import checkable_rules
    from kubedag.resources.params_schema import find_breaches

    return find_breaches({"properties": {name: checkable_rules(it)[0] for name, it in form.rules.items()}}, params)


def _wrong(why: str) -> Conflict:
    return Conflict("InvalidSpec", why)

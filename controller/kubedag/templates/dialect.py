"""Our flavour of Jinja: the sandbox, Airflow's filters, and a parser that leaves `${#array[@]}` to the shell."""

import re
from collections.abc import Callable
from datetime import date
from types import ModuleType
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from kubedag.templates.protocol import TemplateError
from kubedag.templates.script import Script

DATE_FORMATS: dict[str, Callable[[Any], str]] = {
    "ds": lambda moment: moment.strftime("%Y-%m-%d"),
    "ds_nodash": lambda moment: moment.strftime("%Y%m%d"),
    "ts": lambda moment: moment.isoformat(),
    "ts_nodash": lambda moment: moment.strftime("%Y%m%dT%H%M%S"),
    "ts_nodash_with_tz": lambda moment: moment.isoformat().replace("-", "").replace(":", ""),
}
_SHELL_HASH = re.compile(r"(?<=\$\{)#|(?<=\{)#(?=\})")
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


class Missing(StrictUndefined):
    """Also an error inside a list or a dict, where Jinja would print `Undefined`."""

    __slots__ = ()
    __repr__ = StrictUndefined._fail_with_undefined_error


class Dialect(ImmutableSandboxedEnvironment):
    def __init__(self) -> None:
        # A finalizer that takes the context stops Jinja from computing constants into the cached code.
        unfolded = pass_context(lambda _, value: value)
        super().__init__(undefined=Missing, extensions=["jinja2.ext.do"], optimized=False, finalize=unfolded)
        self.filters.update({name: _date_filter(name) for name in DATE_FORMATS}, raw=_raw)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return not isinstance(value, ModuleType) and super().is_safe_attribute(obj, attr, value)

    def read(self, source: str) -> nodes.Template:
        """Parse, and evaluate nothing."""
        if problem := find_unwritable(source):
            raise TemplateSyntaxError(f"the template contains {problem[1]}", source.count("\n", 0, problem[0]) + 1)
        tree = self.parse(_SHELL_HASH.sub("\0", source))
        if _SHELL_HASH.search(source):
            for text in tree.find_all(nodes.TemplateData):
                text.data = text.data.replace("\0", "#")
            for constant in tree.find_all(nodes.Const):
                if isinstance(constant.value, str):
                    constant.value = constant.value.replace("{\0", "{#")
        for node in tree.find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):
            raise TemplateSyntaxError("a template cannot include, import or extend files", node.lineno)
        return tree


def find_unwritable(text: str) -> tuple[int, str] | None:
    """The place and name of the first character that no argument, variable or UTF-8 file can hold."""
    found = _UNWRITABLE.search(text)
    if found is None:
        return None
    return found.start(), "a NUL character" if found[0] == "\0" else f"a lone surrogate (U+{ord(found[0]):04X})"


@pass_context
def _raw(_: object, value: object) -> Script:
    return Script.code(str(value))


def _date_filter(name: str) -> Callable[[Any], str | None]:
    def apply(moment: Any) -> str | None:
        if moment is None:
            return None
        if not isinstance(moment, date | Undefined):
            raise TemplateError(f"the filter {name} needs a date, such as logical_date, and got {moment!r}")
        return DATE_FORMATS[name](moment)

    return apply

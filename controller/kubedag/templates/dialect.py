"""Our flavour of Jinja: the sandbox, Airflow's filters, and a parser that leaves `${#array[@]}` to the shell."""

import re
from collections.abc import Callable
from datetime import date
from types import ModuleType
from typing import Any

from jinja2 import TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from kubedag.protocol.dates import DATE_FORMATS
from kubedag.protocol.record import Record
from kubedag.templates.protocol import TemplateError
from kubedag.templates.script import Script
from kubedag.templates.strict import Missing, Unknown, guard, printable, unprintable_if_lazy
from kubedag.templates.values import dumps_with_dates

MAPPING_METHODS = frozenset(name for name in dir(dict) if not name.startswith("_"))
_SHELL_HASH = re.compile(r"(?<=\$\{)#|(?<=\{)#(?=\})")
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")

_LAZY_FILTERS = ("batch", "items", "map", "reject", "rejectattr", "reverse", "select", "selectattr", "slice", "unique")


class Dialect(ImmutableSandboxedEnvironment):
    def __init__(self) -> None:
        # A finalizer that takes the context stops Jinja from computing constants into the cached code.
        unfolded = pass_context(lambda _, value: printable(value))
        super().__init__(undefined=Missing, extensions=["jinja2.ext.do"], optimized=False, finalize=unfolded)
        self.filters.update({name: _date_filter(name) for name in DATE_FORMATS}, raw=_raw)
        self.filters.update({name: unprintable_if_lazy(self.filters[name]) for name in _LAZY_FILTERS})
        self.policies["json.dumps_function"] = dumps_with_dates

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return not isinstance(value, ModuleType) and super().is_safe_attribute(obj, attr, value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """A mapping's key comes before its methods, which only a call reaches: see `method`."""
        if isinstance(obj, dict):
            return self.getitem(obj, attribute)
        return self.method(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, Record):
            return _member(obj, argument)
        if isinstance(obj, dict) and isinstance(argument, str) and argument in MAPPING_METHODS and argument not in obj:
            return Missing(hint=f'the mapping has no key "{argument}". To call its method, write .{argument}(...)')
        return guard(super().getitem(obj, argument), argument)

    def method(self, obj: Any, name: str) -> Any:
        return _member(obj, name) if isinstance(obj, Record) else guard(super().getattr(obj, name), name)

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


def _member(record: Record, name: object) -> Any:
    if name in (members := dir(record)):
        return guard(getattr(record, str(name)), name)
    return Unknown(f'{record} has no "{name}"', str(name), members)


@pass_context
def _raw(_: object, value: object) -> Script:
    return Script.code(str(printable(value)))


def _date_filter(name: str) -> Callable[[Any], str | None]:
    def apply(moment: Any) -> str | None:
        if moment is None:
            return None
        if not isinstance(moment, date | Undefined):
            raise TemplateError(f"the filter {name} needs a date, such as logical_date, and got {moment!r}")
        return DATE_FORMATS[name](moment)

    return apply

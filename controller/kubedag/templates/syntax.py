"""Checks a template for `validate`. It only parses: compiling would evaluate constants such as `9**(9**9)`."""

import difflib
from functools import cache

from jinja2 import TemplateSyntaxError, nodes

from kubedag.templates.dialect import Dialect
from kubedag.templates.protocol import one_line

MAX_SOURCE_CHARACTERS = 2**20
_dialect = cache(Dialect)


def check_syntax(text: str) -> str | None:
    """The first thing that is wrong with the template, or None."""
    if len(text) > MAX_SOURCE_CHARACTERS:
        return f"the template is longer than {MAX_SOURCE_CHARACTERS} characters"
    try:
        _check_filters(parse_template(text))
    except TemplateSyntaxError as error:
        return one_line(f"line {error.lineno}: {error.message}" if "\n" in text else str(error.message))
    except RecursionError:
        return "the template is nested too deeply"
    except (ValueError, SyntaxError) as error:  # a number that Python refuses to read
        return one_line(str(error))
    return None


def parse_template(text: str) -> nodes.Template:
    return _dialect().read(text)


def _check_filters(tree: nodes.Template) -> None:
    for kind, known in ((nodes.Filter, _dialect().filters), (nodes.Test, _dialect().tests)):
        for node in tree.find_all(kind):
            if node.name not in known:
                close = difflib.get_close_matches(node.name[:100], known, n=1)
                hint = f'. Did you mean "{close[0]}"?' if close else ""
                raise TemplateSyntaxError(f'no {kind.__name__.lower()} "{node.name}"{hint}', node.lineno)

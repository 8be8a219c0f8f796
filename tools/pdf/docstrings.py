"""The entries of the library reference, from the docstrings that autodoc would show."""

import functools
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from html import escape
from typing import Any

from sphinx.ext.napoleon import Config, NumpyDocstring

from ..pages.book import BookError, Page
from .pandoc import convert

AUTODOC = re.compile(r"\.\. auto(?:function|class|exception):: ([\w.]+)(\(\))?")
STYLE = Config(
    napoleon_use_param=False,
    napoleon_use_rtype=False,
    napoleon_custom_sections=[("Attributes", "params_style")],
)


def library_entries(page: Page, directives: str) -> str:
    """HTML with an <entry> for each line such as `.. autofunction:: depdata.gee`."""
    found = []
    for line in filter(str.strip, directives.splitlines()):
        if not (match := AUTODOC.fullmatch(line.strip())):
            raise BookError(f"{page.docname}.md: the PDF cannot show the line `{line}`.")
        try:
            item = pkgutil.resolve_name(match[1])
        except (ImportError, AttributeError) as error:
            raise BookError(f"{page.docname}.md: cannot find {match[1]}.") from error
        members = [_entry(f"{match[1]}.{name}", name, member) for name, member in _members(item)]
        found.append(_entry(match[1], match[1], item, "".join(members), called=not match[2]))
    source = ".. default-role:: literal\n\n" + "".join(found)
    return convert(page, source, "--from=rst", "--to=html", "--syntax-highlighting=none")


def _members(item: Any) -> Iterator[tuple[str, Any]]:
    """A class's documented methods and properties, its own before those that it inherits."""
    bases = [base for base in getattr(item, "__mro__", []) if base.__module__ != "builtins"]
    for name in dict.fromkeys(name for base in bases for name in vars(base)):
        member = getattr(item, name, None)
        shown = inspect.isroutine(member) or isinstance(member, property | functools.cached_property)
        if shown and not name.startswith("_") and inspect.getdoc(member):
            yield name, member


def _entry(anchor: str, name: str, item: Any, members: str = "", *, called: bool = True) -> str:
    is_error = inspect.isclass(item) and issubclass(item, BaseException)
    arguments = _arguments(item) if called and callable(item) and not is_error else ""
    opening = f'<entry id="{anchor}" name="{name}" arguments="{escape(arguments)}">'
    description = str(NumpyDocstring(inspect.getdoc(item) or "", STYLE))
    description = re.sub(r"^\.\. rubric:: (.*)", r"**\1**", description, flags=re.MULTILINE)
    return f"{_raw(opening)}{description}\n\n{members}{_raw('</entry>')}"


def _arguments(function: Any) -> str:
    """The signature without its types, which the docstring gives."""
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(plain))


def _raw(html: str) -> str:
    return f".. raw:: html\n\n{textwrap.indent(html, '   ')}\n\n"

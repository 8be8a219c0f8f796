"""The entries of the library reference, from the docstrings that autodoc would show."""

import functools
import inspect
import pkgutil
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

from docutils.core import publish_parts
from docutils.utils import SystemMessage
from sphinx.ext.napoleon import Config, NumpyDocstring

from ..pages.book import BookError, Page

AUTODOC = re.compile(r"\.\. auto(?:function|class|exception):: ([\w.]+)(\(\))?")
STYLE = Config(
    napoleon_use_param=False,
    napoleon_use_rtype=False,
    napoleon_custom_sections=[("Attributes", "params_style")],
)
SETTINGS = {"halt_level": 2, "warning_stream": False, "syntax_highlight": "none"}
SETTINGS |= {"docinfo_xform": False, "embed_stylesheet": False, "_disable_config": True}


@dataclass
class Library:
    page: Page
    # Fits share many methods, and each is printed only under the first class that has it.
    described: dict[Any, str] = field(default_factory=dict)

    def entries(self, directives: str) -> str:
        """HTML with an <entry> for each line such as `.. autofunction:: depdata.gee`."""
        return "".join(
            self._listed(line.strip()) for line in directives.split("\n") if line.strip()
        )

    def _listed(self, line: str) -> str:
        if not (match := AUTODOC.fullmatch(line)):
            raise BookError(f"{self.page.docname}.md: the PDF cannot show the line `{line}`.")
        path, item = match[1], self._find(match[1])
        members, shared = "", []
        for name, member in _members(item):
            if earlier := self.described.get(member):
                shared.append(f'<a id="{path}.{name}" href="#{earlier}"><code>{name}</code></a>')
            else:
                self.described[member] = f"{path}.{name}"
                members += self._entry(f"{path}.{name}", name, member)
        if shared:
            members += f"<p>Shared with an earlier class: {', '.join(shared)}.</p>"
        return self._entry(path, path, item, members, called=not match[2])

    def _find(self, path: str) -> Any:
        try:
            return pkgutil.resolve_name(path)
        except (ImportError, AttributeError) as error:
            raise BookError(f"{self.page.docname}.md: cannot find {path}.") from error

    def _entry(
        self, path: str, name: str, item: Any, members: str = "", called: bool = True
    ) -> str:
        is_error = inspect.isclass(item) and issubclass(item, BaseException)
        arguments = _arguments(item) if called and callable(item) and not is_error else ""
        try:
            description = _as_html(inspect.getdoc(item) or "")
        except SystemMessage as error:
            raise BookError(f"{self.page.docname}.md: the docstring of {path}: {error}") from error
        attributes = f'id="{path}" name="{name}" arguments="{escape(arguments)}"'
        return f"<entry {attributes}>{description}{members}</entry>"


def _members(item: Any) -> Iterator[tuple[str, Any]]:
    """A class's documented methods and properties, its own before those that it inherits."""
    bases = [base for base in getattr(item, "__mro__", []) if base.__module__ != "builtins"]
    for name in dict.fromkeys(name for base in bases for name in vars(base)):
        member = getattr(item, name, None)
        is_property = isinstance(member, property | functools.cached_property)
        if (is_property or inspect.isroutine(member)) and name[0] != "_" and inspect.getdoc(member):
            yield name, member


def _arguments(function: Any) -> str:
    """The signature without its types, which the docstring gives."""
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(plain))


def _as_html(docstring: str) -> str:
    source = str(NumpyDocstring(docstring, STYLE))  # type: ignore[arg-type]
    source = re.sub(r"^\.\. rubric:: (.*)", r"*\1*", source, flags=re.MULTILINE)
    source = re.sub(r":py:\w+:(?=`)", "", source)
    source = re.sub(r"(?<=[*)`]) -- ", " – ", source).replace(":returns:", ":Returns:")
    source = f".. default-role:: literal\n\n{source}"
    return publish_parts(source, writer_name="html5", settings_overrides=SETTINGS)["body"]

"""Write a page's tree as Typst, in terms of the functions in the folder `style`."""

import re
from itertools import count

from bs4 import BeautifulSoup, NavigableString, PageElement, Tag

from ..pages.book import BookError
from .images import Images
from .links import Links, label
from .listings import lines
from .markup import Code, block, call, content, text
from .maths import translate
from .plan import Unit
from .tables import table

INLINE = {
    "em": "emph",
    "i": "emph",
    "strong": "strong",
    "b": "strong",
    "sub": "sub",
    "sup": "super",
}
BLOCKS = {
    "blockquote": "quotation",
    "footer": "pointer",
    "output": "result",
    "small": "small-print",
}
UNSEEN = ("style", "script", "button", "input", "colgroup")
SHORT_PARAGRAPH, SHORT_FORMULA = 350, 24  # in characters: too short to be worth breaking


class Writer:
    def __init__(self, unit: Unit, tree: BeautifulSoup, links: Links, images: Images) -> None:
        self.unit, self.page, self.links, self.images = unit, unit.page, links, images
        self.maths = translate(self.page, [tag.get_text() for tag in tree.find_all("tex")])
        labels = [str(tag["label"]) for tag in tree.find_all("tex") if tag.get("label")]
        self.equations = {name: unit.numbered(n) for n, name in enumerate(labels, 1)}
        self.figures, self.sections = count(1), count(1)

    def inside(self, tag: Tag) -> str:
        return "".join(map(self.write, tag.children))

    def write(self, node: PageElement) -> str:
        if not isinstance(node, Tag):
            return text(node) if type(node) is NavigableString else ""  # not a comment
        if node.name in UNSEEN:
            return ""
        if re.fullmatch("h[1-6]", node.name):
            return self._heading(node)
        anchor = self.links.offer(self.page, str(node["id"])) if node.get("id") else ""
        return anchor + self._element(node)

    def _element(self, tag: Tag) -> str:
        match tag.name:
            case name if name in INLINE:
                return call(INLINE[name], Code(f"[{self.inside(tag)}]"))
            case name if name in BLOCKS:
                return block(BLOCKS[name], content(self.inside(tag)))
            case "p" if self._leads_in(tag):
                return block("lead-in", content(self.inside(tag)))
            case "p" | "div":
                return f"\n\n{self.inside(tag).strip()}\n\n"
            case "a":
                return self.links.link(self.page, tag, self.inside(tag))
            case "code":
                return call("literal", tag.get_text())
            case "span" if "literal" in tag.get_attribute_list("class"):  # as docutils writes code
                return call("literal", " ".join(tag.get_text().split()))
            case "br":
                return call("linebreak")
            case "hr":
                return block("line", length=Code("100%"))
            case "ul":
                return block("list", *self._children(tag, "li"))
            case "ol":
                return block(
                    "enum", *self._children(tag, "li"), start=int(str(tag.get("start", "1")))
                )
            case "dl":
                pairs = zip(self._children(tag, "dt"), self._children(tag, "dd"), strict=False)
                return block("fields", *pairs)
            case "table":
                return table(tag, self.inside)
            case "listing" | "pre":
                return block("listing", *lines(tag.get_text(), str(tag.get("language", ""))))
            case "printed":
                return block("printed", *lines(tag.get_text()))
            case "tex":
                return self._formula(tag)
            case "eq":
                return self._cited_equation(str(tag["label"]))
            case "img":
                return block("picture", *self.images.add(self.page, tag))
            case "figure" if tag.img and tag.figcaption:
                number, words = self.unit.numbered(next(self.figures)), self.inside(tag.figcaption)
                return block("book-figure", number, content(self.write(tag.img)), content(words))
            case "box":
                return self._box(tag)
            case "entry":
                return block("entry", tag["name"], tag["arguments"], content(self.inside(tag)))
        return self.inside(tag)

    def _children(self, tag: Tag, name: str) -> list[Code]:
        return [content(self.inside(child)) for child in tag.find_all(name, recursive=False)]

    def _leads_in(self, paragraph: Tag) -> bool:
        """Whether it must stay on the page of the formula or table that it introduces."""
        after = paragraph.find_next_sibling()
        introduces = after is not None and after.name in ("tex", "table", "listing")
        return introduces and len(paragraph.get_text()) < SHORT_PARAGRAPH

    def _heading(self, tag: Tag) -> str:
        depth = max(int(tag.name[1]) - 1, 1)
        is_numbered = depth == 1 and self.unit.kind in ("Chapter", "Appendix")
        number = self.unit.numbered(next(self.sections)) if is_numbered else None
        anchor = self.links.offer(self.page, str(tag["id"])) if tag.get("id") else ""
        return block(
            "section", self.unit.kind, depth, number, content(anchor), content(self.inside(tag))
        )

    def _formula(self, tag: Tag) -> str:
        formula = self.maths[tex := tag.get_text()]
        if not tag.get("display"):
            return call("box", Code(f"${formula}$")) if len(tex) < SHORT_FORMULA else f"${formula}$"
        name = str(tag["label"])
        anchor = self.links.offer(self.page, f"equation-{name}") if name else ""
        return block(
            "display-maths", self.equations.get(name), content(anchor), Code(f"$ {formula} $")
        )

    def _cited_equation(self, name: str) -> str:
        if name not in self.equations:
            raise BookError(f"{self.page.docname}.md: the equation {name} is not on this page.")
        target = label(self.page.docname, f"equation-{name}")
        return call("refer", target, f"({self.equations[name]})")

    def _box(self, tag: Tag) -> str:
        title = self.inside(tag.select("header")[0].extract())
        anchor = self.links.offer(self.page, str(tag["label"])) if tag["label"] else ""
        function = "exercise" if "exercise" in tag["class"] else "remark"
        return block(function, content(anchor + title), content(self.inside(tag)))

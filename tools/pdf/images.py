"""The pictures that the pages show, as files for Typst."""

import base64
import hashlib
import io
import mimetypes
import posixpath
from dataclasses import dataclass, field

import PIL.Image
from bs4 import Tag

from ..pages.book import BookError, Page
from ..site.edition import Files
from .links import resolve

POINTS_PER_INCH = 72
USUAL_DPI = 160  # for a picture that does not state its own, such as the still of a chart


@dataclass
class Images:
    assets: Files  # the edition's own files: a page can show no other
    files: Files = field(default_factory=dict)

    def add(self, page: Page, tag: Tag) -> tuple[str, float | None, str]:
        """The path, the natural width in points unless it is a drawing, and the alt text."""
        address = str(tag.get("src", ""))
        if address.startswith("data:"):
            kind, _, encoded = address.removeprefix("data:").partition(";base64,")
            data, suffix = base64.b64decode(encoded), mimetypes.guess_extension(kind)
        elif isinstance(stored := self.assets.get(resolve(page, address)), bytes):
            data, suffix = stored, posixpath.splitext(address)[1]
        else:
            raise BookError(
                f"{page.docname}.md: the PDF cannot show the image {address}. "
                "Put it in docs/images, as a PNG or an SVG."
            )
        name = f"images/{hashlib.sha256(data).hexdigest()[:16]}{suffix}"
        self.files[name] = data
        return f"/{name}", None if suffix == ".svg" else _width(data), str(tag.get("alt", ""))


def _width(data: bytes) -> float:
    with PIL.Image.open(io.BytesIO(data)) as image:
        dpi = image.info.get("dpi", [USUAL_DPI])[0]
        return round(image.width / dpi * POINTS_PER_INCH, 1)

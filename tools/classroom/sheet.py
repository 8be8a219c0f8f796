"""The printable problem sheet: one HTML file that carries its own MathJax."""

from html import escape

from .typeset import MATHJAX, to_html

STYLE = """
body { font: 11.5pt/1.45 Georgia, serif; max-width: 42em; margin: 2em auto; padding: 0 1em }
header { border-bottom: 1px solid; padding-bottom: 0.3em }
h1 { font-size: 1.2em; margin-top: 1.8em; break-after: avoid }
code { font-size: 0.88em; overflow-wrap: anywhere }
a { color: inherit }
table { border-collapse: collapse; margin: 1em auto; break-inside: avoid }
th, td { padding: 0.2em 0.7em; border-bottom: 1px solid #999 }
/* Paper cannot scroll, so long code wraps and a wide equation shrinks. */
pre { white-space: pre-wrap; overflow-wrap: anywhere }
mjx-container > svg { max-width: 100%; height: auto }
.unbroken { white-space: nowrap }
/* A PDF viewer thickens the outline that MathJax gives each glyph, so that maths looks bold. */
mjx-container [data-c] { stroke: none }
@page { margin: 2cm }
@media print { body { margin: 0 auto } }
"""


def problem_sheet(title: str, student: str, statements: list[str]) -> str:
    body = "\n".join(map(to_html, statements))
    heading = escape(f"{title}: problem sheet{f' for {student}' if student else ''}")
    script = MATHJAX.read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en-GB">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,">
<title>{heading}</title>
<style>{STYLE}</style>
</head>
<body>
<header>{heading}</header>
{body}
<script>{script}</script>
</body>
</html>
"""

"""What plots are drawn with: SVG with real text, in the pictures' palette, light or dark as the reader prefers."""

from collections.abc import Iterable

from graphtool.renderers.picture.markup import xml_text
from graphtool.renderers.picture.measure import line_width
from graphtool.renderers.picture.style import COLOURS, FONT_STACK, SMALL_POINTS
from graphtool.views.model import Emphasis, Span


def text_width(text: str, points: float) -> float:
    return line_width((Span(text, Emphasis.STRONG),), points)


class Canvas:
    def __init__(self) -> None:
        self._used: set[tuple[str, str]] = set()

    def paint(self, **colours: str) -> str:
        self._used.update(colours.items())
        classes = " ".join(f"{key}-{name}" for key, name in colours.items())
        return f'class="{classes}" ' + " ".join(f'{key}="{COLOURS[name][0]}"' for key, name in colours.items())

    def text(self, text: str, x: float, y: float, colour: str, points: float = SMALL_POINTS, extra: str = "") -> str:
        paint = self.paint(fill=colour)
        return f'<text x="{x:g}" y="{y:g}" font-size="{points:g}" {paint} {extra}>{xml_text(text)}</text>'

    def line(self, path: str, colour: str, width: float, dashes: str = "none") -> str:
        pen = f'stroke-width="{width:g}" stroke-dasharray="{dashes}" stroke-linejoin="round"'
        return f'<path d="{path}" fill="none" {self.paint(stroke=colour)} {pen}/>'

    def document(self, title: str, width: int, height: int, parts: Iterable[str]) -> str:
        body = [f'<rect width="{width}" height="{height}" {self.paint(fill="page")}/>', *parts]
        dark = [f".graphtool-auto .{key}-{name} {{ {key}: {COLOURS[name][1]} }}" for key, name in sorted(self._used)]
        head = (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="graphtool-auto" width="{width}pt" height="{height}pt" '
            f'viewBox="0 0 {width} {height}" font-family="{FONT_STACK}" role="img" aria-label="{xml_text(title)}">'
        )
        return "\n".join([head, "<style>@media (prefers-color-scheme: dark) {", *dark, "}</style>", *body, "</svg>\n"])

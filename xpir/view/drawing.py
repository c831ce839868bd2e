"""A diagram as SVG, and as a page around that."""

import html
from importlib.resources import files
from string import Template

from xpir.view.diagram import Box, Diagram
from xpir.view.layout import LINE_HEIGHT, MARGIN, Rectangle, lay_out, shortened

_BORDER = 20


def _escaped(text: str) -> str:
    """XML cannot hold most control characters, so they are spelled out."""
    return html.escape("".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text))


def _resource(name: str) -> str:
    return files("xpir.view").joinpath(name).read_text(encoding="utf-8")


def _rectangle(rectangle: Rectangle, extra: str = "") -> str:
    return (
        '<rect x="{:.0f}" y="{:.0f}" width="{:.0f}" height="{:.0f}" rx="5"'.format(*rectangle) + f"{extra}/>"
    )


def _box(box: Box, number: int, rectangle: Rectangle) -> str:
    left, top, *_ = rectangle
    details = "\n".join(map(_escaped, [*box.details, *[text for _, text in box.lines[1:]]]))
    heat = _rectangle(rectangle, f' class="heat" opacity="{0.75 * box.heat:.2f}"') if box.heat else ""
    lines = "".join(
        f'<text class="{style}" x="{left + MARGIN:.0f}" y="{top + LINE_HEIGHT * row:.0f}">'
        f"{_escaped(shortened(text))}</text>"
        for row, (style, text) in enumerate(box.lines, 1)
    )
    body = f"<title>{details}</title>{_rectangle(rectangle)}{heat}{lines}"
    return f'<g class="op {box.kind}" id="op{number}">{body}</g>'


def svg(diagram: Diagram) -> str:
    layout = lay_out(diagram)
    numbers = {box: i for i, box in enumerate(diagram.all_boxes)}
    parts = [
        f'<g class="region">{_rectangle(rectangle)}'
        f'<text x="{rectangle[0] + 6:.0f}" y="{rectangle[1] + 13:.0f}">{_escaped(label)}</text></g>'
        for label, rectangle in layout.regions
    ]
    for source, target, points in layout.edges:
        style = "" if source in target.sources else " entry"
        first, *rest = [f"{x:.0f},{y:.0f}" for x, y in points]
        classes = f"edge{style} op{numbers[source]} op{numbers[target]}"
        parts.append(f'<path class="{classes}" d="M{first}C{" ".join(rest)}"/>')
    parts += [_box(box, number, layout.boxes[box]) for box, number in numbers.items()]
    width, height = (f"{side + 2 * _BORDER:.0f}" for side in (layout.width, layout.height))
    body = "\n".join(parts)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="-{_BORDER} -{_BORDER} {width} {height}">\n<style>{_resource("drawing.css")}</style>\n'
        '<marker id="arrow" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="6" markerHeight="6" '
        f'orient="auto"><path d="M0,0L6,3L0,6z"/></marker>\n{body}\n</svg>\n'
    )


def page(diagram: Diagram, title: str) -> str:
    return Template(_resource("page.html")).substitute(
        title=_escaped(title), drawing=svg(diagram), script=_resource("page.js")
    )

"""Where the boxes go. Graphviz decides, from sizes alone: no text of the model's reaches it."""

import json
from contextlib import redirect_stderr
from io import StringIO
from itertools import accumulate
from typing import NamedTuple

from xpir.errors import LimitError
from xpir.extras import require_extra
from xpir.limits import MAX_DRAWN_OPS
from xpir.view.diagram import Box, Diagram

LINE_HEIGHT, LETTER_WIDTH, MARGIN = 15, 6.7, 7
LONGEST_LINE = 64
_POINTS_PER_INCH = 72
_LARGEST_WHOLE, _BAND, _GAP = 1500, 300, 40
Rectangle = tuple[float, float, float, float]  # left, top, width, height


class Layout(NamedTuple):
    width: float
    height: float
    boxes: dict[Box, Rectangle]
    regions: list[tuple[str, Rectangle]]
    edges: list[tuple[Box, Box, list[tuple[float, float]]]]  # with the points of a Bézier curve


def shortened(text: str) -> str:
    return text if len(text) <= LONGEST_LINE else f"{text[: LONGEST_LINE - 1]}…"


def _size(box: Box) -> tuple[float, float]:
    letters = max(
        sum(1 if ord(letter) < 0x2E80 else 2 for letter in shortened(text)) for _, text in box.lines
    )
    return letters * LETTER_WIDTH + 2 * MARGIN, len(box.lines) * LINE_HEIGHT + MARGIN


def _within(level: list[Box]) -> list[Box]:
    """These boxes, and those in their regions."""
    return [x for box in level for x in (box, *_within([y for _, inner in box.regions for y in inner]))]


def _bands(level: list[Box]) -> list[list[Box]]:
    """Graphviz's time grows faster than a graph does, so a long program is cut where few values are live."""
    positions = {inner: i for i, box in enumerate(level) for inner in _within([box])}
    changes = [0] * (len(level) + 1)
    for box, position in positions.items():
        for source in box.sources:
            changes[positions[source] + 1] += 1
            changes[position + 1] -= 1
    live, bands, start = list(accumulate(changes)), [], 0
    while len(level) - start > (2 * _BAND if bands else _LARGEST_WHOLE):
        end = min(range(start + _BAND // 2, start + _BAND), key=live.__getitem__)
        bands.append(level[start:end])
        start = end
    return [*bands, level[start:]]


def lay_out(diagram: Diagram) -> Layout:
    if (count := len(diagram.all_boxes)) > MAX_DRAWN_OPS:
        raise LimitError(
            f"{count:,} ops are more than the {MAX_DRAWN_OPS:,} that can be drawn; try --outputs"
        )
    parts = [_lay_out_band(band) for band in _bands(diagram.boxes)]
    whole = Layout(
        max(part.width for part in parts), sum(part.height + _GAP for part in parts) - _GAP, {}, [], []
    )
    top = 0.0
    for part in parts:
        left = (whole.width - part.width) / 2
        whole.boxes.update({box: (x + left, y + top, w, h) for box, (x, y, w, h) in part.boxes.items()})
        whole.regions.extend((label, (x + left, y + top, w, h)) for label, (x, y, w, h) in part.regions)
        whole.edges.extend((a, b, [(x + left, y + top) for x, y in points]) for a, b, points in part.edges)
        whole.edges.extend(
            (source, box, _curve(whole.boxes[source], whole.boxes[box]))
            for box in part.boxes
            for source in box.sources
            if source not in part.boxes
        )
        top += part.height + _GAP
    return whole


def _curve(source: Rectangle, target: Rectangle) -> list[tuple[float, float]]:
    start, end = (source[0] + source[2] / 2, source[1] + source[3]), (target[0] + target[2] / 2, target[1])
    return [start, (start[0], start[1] + _GAP), (end[0], end[1] - _GAP), end]


def _lay_out_band(band: list[Box]) -> Layout:
    boxes = _within(band)
    numbers, labels = {box: i for i, box in enumerate(boxes)}, []

    def statements(level: list[Box]) -> str:
        text = ""
        for box in level:
            width, height = (side / _POINTS_PER_INCH for side in _size(box))
            text += f"{numbers[box]} [width={width:.3f} height={height:.3f}]\n"
            for label, inner in box.regions:
                labels.append(label)
                text += f"subgraph cluster{len(labels) - 1} {{ margin=18\n{statements(inner)}}}\n"
        return text

    edges = [
        f"{numbers[source]} -> {numbers[box]}" for box in boxes for source in box.sources if source in numbers
    ]
    # A region hangs from its op even where it reads nothing from it.
    firsts = [(box, inner[0]) for box in boxes for _, inner in box.regions if inner]
    edges += [f"{numbers[box]} -> {numbers[first]}" for box, first in firsts if box not in first.sources]
    effort = "nslimit=2 nslimit1=2 mclimit=0.3" if len(boxes) > 300 else ""
    source = (
        f'digraph {{ graph [ranksep=0.28 nodesep=0.3 {effort}] node [shape=box fixedsize=true label=""] '
        f"edge [arrowhead=none]\n{statements(band)}" + "\n".join(edges) + "}"
    )
    graph = require_extra("pygraphviz", "view").AGraph(string=source)
    with redirect_stderr(StringIO()):  # it warns of any graph past 1,000 nodes
        drawn = graph.draw(format="json0", prog="dot")
    return _read(json.loads(drawn), boxes, labels)


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.replace(" ", ",").split(",")]


def _read(drawn: dict, boxes: list[Box], labels: list[str]) -> Layout:
    """Graphviz counts upwards from the bottom, and SVG downwards from the top."""
    _, _, full_width, full_height = _numbers(drawn["bb"])
    layout = Layout(full_width, full_height, {}, [], [])
    by_id = {}
    for item in drawn.get("objects", ()):
        if "pos" in item:
            box = by_id[item["_gvid"]] = boxes[int(item["name"])]
            (x, y), (width, height) = _numbers(item["pos"]), _size(box)
            layout.boxes[box] = x - width / 2, layout.height - y - height / 2, width, height
        elif "nodes" in item:
            left, bottom, right, top = _numbers(item["bb"])
            rectangle = left, layout.height - top, right - left, top - bottom
            layout.regions.append((labels[int(item["name"].removeprefix("cluster"))], rectangle))
    for edge in drawn.get("edges", ()):
        if "pos" in edge:
            flat = _numbers(edge["pos"])
            points = [(x, layout.height - y) for x, y in zip(flat[::2], flat[1::2], strict=True)]
            layout.edges.append((by_id[edge["tail"]], by_id[edge["head"]], points))
    return layout

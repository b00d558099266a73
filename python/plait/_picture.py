"""The picture of a graph that a notebook shows. It needs no Graphviz."""

from collections import defaultdict
from html import escape

from plait._core import Graph, Value

MAX_NODES = 1000  # A larger graph is shown as its line of text.
MAX_LETTERS = 40
LETTER, HEIGHT, GAP, PITCH = 7, 34, 16, 58  # These are in pixels.
COLOURS = {"input": "lightblue", "parameter": "khaki", "constant": "gainsboro"}


def to_svg(graph: Graph) -> str | None:
    if not 0 < graph.size <= MAX_NODES:
        return None
    graph = graph.clone()  # Asking for a node by its position keeps it in its graph for good.
    nodes = [graph.at(position) for position in range(graph.size)]
    marked = {value for _, value in graph.outputs} | {graph.loss()}
    labels = {node: _lines(node, graph) for node in nodes}
    widths = {node: LETTER * max(map(len, labels[node])) + GAP for node in nodes}
    levels = _levels(nodes)
    centres = _centres(levels, widths)
    left = min(centres[node] - widths[node] / 2 for node in nodes) - GAP
    width = max(centres[node] + widths[node] / 2 for node in nodes) + GAP - left
    height = max(levels.values()) * PITCH + HEIGHT + 2 * GAP

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        f'viewBox="{left:.0f} {-GAP} {width:.0f} {height}" font-family="monospace" font-size="11" text-anchor="middle">'
    ]
    for node in nodes:
        for source in node.inputs:
            x0, y0, x1, y1 = centres[source], levels[source] * PITCH + HEIGHT, centres[node], levels[node] * PITCH
            # An edge that skips levels bows out, so that the nodes between do not hide it.
            bow = 0 if levels[node] - levels[source] == 1 else -widths[node] - GAP
            curve = f"M{x0:.0f} {y0} C{x0 + bow:.0f} {y0 + GAP} {x1 + bow:.0f} {y1 - GAP} {x1:.0f} {y1}"
            parts.append(f'<path d="{curve}" fill="none" stroke="gray"/>')
    for node in nodes:
        x, y = centres[node], levels[node] * PITCH
        colour = "palegreen" if node in marked else COLOURS.get(node.op, "white")
        parts.append(
            f'<rect x="{x - widths[node] / 2:.0f}" y="{y}" width="{widths[node]}" height="{HEIGHT}" rx="6" '
            f'fill="{colour}" stroke="gray"/>'
        )
        for row, line in enumerate(labels[node], 1):
            parts.append(f'<text x="{x:.0f}" y="{y + 14 * row}">{escape(line)}</text>')
    return "".join(parts) + "</svg>"


def _lines(node: Value, graph: Graph) -> tuple[str, str]:
    name = node.name or ("loss" if node == graph.loss() else "")
    name = "".join(letter if letter.isprintable() else "?" for letter in name[:MAX_LETTERS])
    title = name if name and not node.inputs else f"{name} = {node.op}".removeprefix(" = ")
    return title, str(list(node.shape))


def _levels(nodes: list[Value]) -> dict[Value, int]:
    """Puts each node below its inputs, and then as near to its first reader as it can be."""
    levels: dict[Value, int] = {}
    readers = defaultdict(list)
    for node in nodes:
        levels[node] = max((levels[source] + 1 for source in node.inputs), default=0)
        for source in node.inputs:
            readers[source].append(node)
    for node in reversed(nodes):
        levels[node] = min((levels[reader] - 1 for reader in readers[node]), default=levels[node])
    return levels


def _centres(levels: dict[Value, int], widths: dict[Value, int]) -> dict[Value, float]:
    """Works up from the last level, and puts each node as near above its readers as its neighbours allow."""
    centres: dict[Value, float] = {}
    wishes: dict[Value, list[float]] = defaultdict(list)
    for level in sorted(set(levels.values()), reverse=True):
        wanted = {node: sum(wishes[node]) / max(len(wishes[node]), 1) for node in levels if levels[node] == level}
        edge = -float("inf")
        for node in sorted(wanted, key=wanted.__getitem__):
            centres[node] = max(wanted[node], edge + widths[node] / 2)
            edge = centres[node] + widths[node] / 2 + GAP
            for source in node.inputs:
                wishes[source].append(centres[node])
    return centres

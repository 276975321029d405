"""python -m benchmarks.chart: draws the first table of docs/performance.md, as performance.svg."""

import math
import re
from html import escape

from benchmarks.harness import ROOT

LEFT, WIDTH, STEP, TOP = 400, 400, 24, 34
LEAST, MOST = 0.5, 12


def x_of(ratio: float) -> float:
    return round(LEFT + WIDTH * math.log(ratio / LEAST) / math.log(MOST / LEAST), 1)


def draw(table: str) -> str:
    rows = re.findall(r"^\| ([^|]+) \|[^|]+\| ([\d.]+)x ([^|]+) \| ?(?:([\d.]+)x)?", table, re.M)
    bottom, shapes = TOP + STEP * len(rows), []
    for ratio in (0.5, 1, 2, 5, 10):
        x = x_of(ratio)
        shapes.append(f'<path d="M{x} {TOP - 6}V{bottom}" stroke="#ddd"/>')
        shapes.append(f'<text x="{x}" y="{TOP - 12}" text-anchor="middle">{ratio:g}x</text>')
    for number, (work, ratio, peer, target) in enumerate(rows):
        y, (start, end) = TOP + STEP * number, sorted([x_of(1), x_of(float(ratio))])
        colour = "#c77700" if target and float(ratio) < float(target) else "#2a6fb0"
        label = escape(work.replace("`", ""))
        shapes.append(f'<text x="{LEFT - 16}" y="{y + 13}" text-anchor="end">{label}</text>')
        shapes.append(f'<path d="M{start} {y + 8}H{end}" stroke="{colour}" stroke-width="14"/>')
        shapes.append(f'<text x="{LEFT + WIDTH + 8}" y="{y + 13}">{ratio}x {escape(peer)}</text>')
        if target:
            shapes.append(f'<path d="M{x_of(float(target))} {y - 2}v20" stroke="#000"/>')
    key = "Speed as a multiple of the peer's. A tick is a target, and orange misses it."
    shapes.append(f'<text x="{LEFT - 16}" y="{bottom + 20}" fill="#555">{key}</text>')
    size = f"0 0 {LEFT + WIDTH + 150} {bottom + 32}"
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{size}" font-family="sans-serif" '
        'font-size="13">',
        '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n",
    ])  # fmt: skip


if __name__ == "__main__":
    first = re.search(r"(?:^\|.*\n)+", (ROOT / "docs/performance.md").read_text(), re.M)[0]
    (ROOT / "docs/performance.svg").write_text(draw(first))

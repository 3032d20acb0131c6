"""The rows that have a peer, as an SVG bar chart of how many times faster Tenure was."""

import math

LEFT, WIDTH, STEP, TOP = 300, 820, 24, 56
DOUBLING = 80
"""Pixels. The scale is logarithmic, so that half as fast is as far from the line as twice as fast."""


def draw(results):
    rows = [result for result in results if result.get("ratio")]
    height = TOP + STEP * len(rows) + 12

    def x(times):
        return round(LEFT + DOUBLING * (0.5 + math.log2(times)), 1)

    def text(left, top, words, anchor="start"):
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}">{words}</text>'

    parts = [
        f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#fff"/>',
        text(16, 24, '<tspan font-weight="600">How many times faster than the peer</tspan> (log scale)'),
    ]
    for times in 1, 2, 4, 8, 16, 32:
        stroke = "#57606a" if times == 1 else "#d8dee4"
        parts += [f'<path d="M{x(times)} {TOP - 6}V{height - 8}" stroke="{stroke}"/>']
        parts += [text(x(times), TOP - 12, f"{times}×", "middle")]
    for number, row in enumerate(rows):
        times = row["ratio"] if row["unit"].endswith("/s") else 1 / row["ratio"]
        top, (start, end) = TOP + STEP * number, sorted([x(1), x(times)])
        fill = "#2f6feb" if times >= 1 else "#cf222e"
        parts += [
            text(16, top + 13, row["row"]),
            text(LEFT - 10, top + 13, row["other_name"], "end"),
            f'<rect x="{start}" y="{top}" width="{end - start:.1f}" height="16" rx="2" fill="{fill}"/>',
            text(end + 6, top + 13, f"{math.floor(10 * times) / 10}×"),
        ]
    style = 'font-family="system-ui, sans-serif" font-size="13" fill="#1f2328"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" {style}>'
    return "\n".join([opening, *parts, "</svg>\n"])

"""Draws the book's chart: python3 bench/chart.py FIGURES.json > book/src/images/drain.svg

FIGURES.json comes from `scripts/bench --json`, and must have the `drain` scenario.
"""

import json
import sys

BROKERS = {"redis": "Redis", "amqp": "RabbitMQ", "pgmq": "PostgreSQL", "memory": "Memory"}
WIDTH, LABELS, BARS, ROW = 640, 150, 400, 20


def bars(rows, transport):
    """Each system's median rate on one transport, fastest first."""
    drains = (
        (row["figures"]["per_second"]["median"], row["system"])
        for row in rows
        if (row["transport"].lower(), row["scenario"]) == (transport, "drain")
    )
    return sorted((bar for bar in drains if bar[1] != "raw-packed"), reverse=True)


def draw(rows):
    shapes, y = [], 10
    for transport, title in BROKERS.items():
        rates = bars(rows, transport)
        shapes.append(f'<text x="10" y="{y + 14}" font-weight="bold">{title}</text>')
        for rate, system in rates:
            y += ROW
            length = max(1, round(BARS * rate / rates[0][0]))
            colour = {"busway": "#5b7be0", "raw": "#8b91a355"}.get(system, "#8b91a3")
            shapes += [
                f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{system}</text>',
                f'<rect x="{LABELS}" y="{y + 2}" width="{length}" height="14" fill="{colour}"/>',
                f'<text x="{LABELS + length + 6}" y="{y + 13}">{rate:,.0f}</text>',
            ]
        y += ROW + 10
    label = 'role="img" aria-label="Messages drained each second, by broker and system"'
    text = 'font-family="sans-serif" font-size="13" fill="currentColor"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" {label} {text}>'
    return "\n".join([start, *shapes, "</svg>"])


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as figures:
        print(draw(json.load(figures)["rows"]))

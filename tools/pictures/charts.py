"""Plots the charts from the tables in docs/performance.md, the single source of their values."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS_DIRECTORY = Path(__file__).resolve().parents[2] / "docs"
# File name: (heading of the table's first column, columns to plot, X axis label, X axis scale).
CHARTS = {
    "hair_chart": ("Camera and settings", ("Faster", "Less memory"), "Times better than unculled", "linear"),
    "wall_chart": (
        "Shot",
        ("Animation and files alone", "Wall Slice", "Dynamic Paint"),
        "Milliseconds for each frame, on a logarithmic scale",
        "log",
    ),
}


def read_table(first_heading: str) -> list[dict[str, str]]:
    text = (DOCS_DIRECTORY / "performance.md").read_text()
    lines = text[text.index(f"| {first_heading} |") :].partition("\n\n")[0].splitlines()
    headings, _, *rows = ([cell.strip() for cell in re.sub("[`*]", "", line).split("|")] for line in lines)
    return [dict(zip(headings, row, strict=True)) for row in rows]


for name, (heading, columns, axis_label, scale) in CHARTS.items():
    rows, bar_height = read_table(heading), 0.8 / len(columns)
    figure, axes = plt.subplots(figsize=(8, 0.9 + 0.2 * len(rows) * len(columns)), layout="constrained")
    for column_index, column in enumerate(columns):
        values = [float(re.sub(r"[^\d.]", "", row[column])) for row in rows]
        bar_positions = [row + (column_index + 0.5) * bar_height - 0.4 for row in range(len(rows))]
        axes.bar_label(axes.barh(bar_positions, values, bar_height, label=column), padding=2, fontsize=8)
    axes.set_yticks(range(len(rows)), [row[heading] for row in rows], fontsize=9)
    axes.set(xlabel=axis_label, xscale=scale)
    axes.margins(x=0.08, y=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(DOCS_DIRECTORY / "images" / f"{name}.png", dpi=110, metadata={"Software": None})

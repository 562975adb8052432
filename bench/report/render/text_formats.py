"""Tables as terminal text and Markdown."""

import html
import re
import textwrap
from dataclasses import replace

from tabulate import SEPARATING_LINE, tabulate

from bench.report.parts import Heading, Table, Text

WIDTH = 100


def to_terminal(table: Table, details: bool = False) -> str:
    def cell(text: Text, align: str) -> str:
        star = "*" if text.bold else ""
        words = (star, text.marks, text.text) if align == "right" else (str(text), star)
        return " ".join(filter(None, words))

    table, aligns = _with_places(table)
    rows: list[list[str] | str] = []
    for block in table.blocks:
        rows += [SEPARATING_LINE, *(list(map(cell, row, aligns)) for row in block)]
    header = [name.replace(": ", "\n") for name in table.flat_header]
    grid = tabulate(rows[1:], header, disable_numparse=True, colalign=aligns)
    caption = textwrap.fill(table.captioned("A star"), WIDTH)
    paragraphs = [" ".join(table.notes.printed), *(table.notes.details if details else ())]
    notes = [textwrap.fill(paragraph, WIDTH, break_on_hyphens=False) for paragraph in paragraphs]
    return "\n".join([caption, "", grid, *notes, ""])


def to_markdown(table: Table) -> str:
    def cell(text: Text) -> str:
        body = f"**{_markdown(text.text)}**" if text.bold else _markdown(text.text)
        return f"{body}<sup>{_markdown(text.marks)}</sup>" if text.marks else body

    name = int(bool(table.rows[0][0].place))
    table, aligns = _with_places(table)
    rows = [[cell(text) for text in row] for row in table.rows]
    for row in rows[len(table.blocks[0]) :]:
        row[name] = f"*{row[name]}*"  # Markdown has no rule to set a block apart
    header = list(map(_markdown, table.flat_header))
    grid = tabulate(rows, header, "pipe", disable_numparse=True, colalign=aligns)
    caption = f"{table.lead} {table.captioned()}".strip()
    parts = [_markdown(caption), grid, _markdown(" ".join(table.notes.printed))]
    if details := "\n".join(f"- {_markdown(note)}" for note in table.notes.details):
        parts += ["<details><summary>Details</summary>", details, "</details>"]
    return "\n\n".join(parts) + "\n"


def _with_places(table: Table) -> tuple[Table, list[str]]:
    """Give a leaderboard's places a column of their own, and return each column's alignment."""
    aligns = ["left", *(heading.align.replace("center", "left") for heading in table.headings)]
    if not table.rows[0][0].place:
        return table, aligns
    blocks = [[[Text(row[0].place), *row] for row in block] for block in table.blocks]
    headings = [Heading(table.corner), *table.headings]
    return replace(table, corner="#", headings=headings, blocks=blocks), ["right", *aligns]


def _markdown(text: str) -> str:
    flat = html.escape(re.sub(r"\s+", " ", text), quote=False)
    return re.sub(r"([\\`*|\[\]$~]|(?<!\w)_|_(?![^\W_])|^#)", r"\\\1", flat)

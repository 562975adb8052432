"""Tables as terminal text and Markdown."""

import html
import re
import textwrap

from tabulate import SEPARATING_LINE, tabulate

from bench.report.table import Table, Text

WIDTH = 100


def to_terminal(table: Table) -> str:
    def cell(text: Text) -> str:
        return f"{text} *" if text.bold else str(text)

    rows: list[list[str] | str] = []
    for section in table.sections:
        rows += [SEPARATING_LINE, *([cell(text) for text in row] for row in section)]
    header = [name.replace(": ", "\n") for name in table.flat_header]
    caption = textwrap.fill(table.captioned("A star"), WIDTH)
    notes = [textwrap.fill(note, WIDTH, subsequent_indent="  ") for note in table.notes]
    return "\n".join([caption, "", tabulate(rows[1:], header, disable_numparse=True), *notes, ""])


def to_markdown(table: Table) -> str:
    def cell(text: Text) -> str:
        body = f"**{_markdown(text.text)}**" if text.bold else _markdown(text.text)
        return f"{body}<sup>{_markdown(text.marks)}</sup>" if text.marks else body

    rows = [[cell(text) for text in row] for row in table.rows]
    for row in rows[len(table.sections[0]) :]:
        row[0] = f"*{row[0]}*"  # Markdown has no rule to set a block apart
    grid = tabulate(rows, list(map(_markdown, table.flat_header)), "pipe", disable_numparse=True)
    return "\n\n".join([_markdown(table.captioned()), grid, *map(_markdown, table.notes)]) + "\n"


def _markdown(text: str) -> str:
    flat = html.escape(re.sub(r"\s+", " ", text), quote=False)
    return re.sub(r"([\\`*|\[\]$~]|(?<!\w)_|_(?![^\W_])|^#)", r"\\\1", flat)

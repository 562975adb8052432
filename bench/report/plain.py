"""Tables as terminal text, Markdown and CSV."""

import csv
import html
import io
import re
import textwrap
from collections.abc import Iterable, Sequence

from tabulate import SEPARATING_LINE, tabulate

from bench.report.table import Table, Text

WIDTH = 100


def to_terminal(table: Table) -> str:
    def cell(text: Text) -> str:
        return f"{text} *" if text.bold else str(text)

    rows: list[list[str] | str] = []
    for section in table.sections:
        rows += [SEPARATING_LINE] * bool(rows) + [[cell(text) for text in row] for row in section]
    header = [name.replace(": ", "\n") for name in table.flat_header]
    caption = textwrap.fill(table.caption.replace("Bold", "A star"), WIDTH)
    notes = [textwrap.fill(note, WIDTH, subsequent_indent="  ") for note in table.notes]
    return "\n".join([caption, "", tabulate(rows, header, disable_numparse=True), *notes, ""])


def to_markdown(table: Table) -> str:
    def cell(text: Text) -> str:
        body = f"**{_markdown(text.text)}**" if text.bold else _markdown(text.text)
        return f"{body}<sup>{_markdown(text.marks)}</sup>" if text.marks else body

    rows = [[cell(text) for text in row] for row in table.rows]
    for row in rows[len(table.sections[0]) :]:
        row[0] = f"*{row[0]}*"  # Markdown has no rule to set a block apart
    grid = tabulate(rows, list(map(_markdown, table.flat_header)), "pipe", disable_numparse=True)
    return "\n\n".join([_markdown(table.caption), grid, *map(_markdown, table.notes)]) + "\n"


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return buffer.getvalue()


def _markdown(text: str) -> str:
    flat = html.escape(re.sub(r"\s+", " ", text), quote=False)
    return re.sub(r"([\\`*|\[\]$~]|(?<!\w)_|_(?![^\W_])|^#)", r"\\\1", flat)


def _inert(value: object) -> object:
    """Spreadsheets run text that starts like a formula. A signed number is none."""
    is_formula = isinstance(value, str) and re.match(r"(?![-+][\d.]+\Z)\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if is_formula else value

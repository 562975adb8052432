"""Tables as LaTeX. They need the booktabs and graphicx packages, and compile with pdflatex."""

from bench.report.parts import Heading, Table, Text
from bench.report.render.escaping import escape
from bench.report.render.floats import (
    HEADING_CHARACTERS,
    LABEL_CHARACTERS,
    floats_of,
    is_wide,
    lines_of,
)


def to_latex(table: Table) -> str:
    """Render a table as floats that suit one or two columns. The notes' details are comments."""
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    kind, floats = "table*" if is_wide(table) else "table", floats_of(table)
    size = r"\scriptsize" if table.is_compact else r"\small"
    for parts in floats:
        lines += [rf"\begin{{{kind}}}[tp]", rf"\centering{size}\setlength{{\tabcolsep}}{{4pt}}"]
        if parts is floats[0]:
            caption = escape(f"{table.lead} {table.captioned()}".strip())
            lines += [rf"\caption{{{caption}}}", rf"\label{{tab:{table.name}}}"]
        else:
            lines.append(rf"Table~\ref{{tab:{table.name}}}, continued.")
        lines += [line for part in parts for line in _tabular(part)]
        if parts is floats[-1] and (notes := escape(" ".join(table.notes.printed))):
            small = size if table.is_compact else r"\footnotesize"
            lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{{small}\raggedright {notes}}}")
        lines.append(rf"\end{{{kind}}}")
    return "\n".join([*lines, *(f"% {escape(note)}" for note in table.notes.details), ""])


def _tabular(table: Table) -> list[str]:
    lines = [
        r"\par\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{''.join(heading.align[0] for heading in table.headings)}}}",
        r"\toprule",
        *_group_lines(table),
        _line([_wrapped(name, HEADING_CHARACTERS, "b", "c") for name in table.header]),
    ]
    has_places = any(row[0].place for row in table.rows)
    for block in table.blocks:
        lines.append(r"\midrule")
        for label, *cells in block:
            place = rf"\makebox[1.2em][r]{{{label.place}}}\enspace " if has_places else ""
            lines.append(_line([place + _label(label), *map(_cell, cells, table.headings)]))
    return [*lines, r"\bottomrule", r"\end{tabular}}"]


def _group_lines(table: Table) -> list[str]:
    cells, rules, start = [""], "", 2
    for label, span in table.groups:
        heading = _wrapped(label, HEADING_CHARACTERS * span, "b", "c")
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{heading}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}"
        start += span
    return [_line(cells), rules] if table.groups else []


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _wrapped(text: str, characters: int, anchor: str, alignment: str) -> str:
    lines = list(map(escape, lines_of(text, characters)))
    if len(lines) == 1:
        return lines[0]
    body = r"\\".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"


def _label(cell: Text) -> str:
    return _wrapped(cell.text, LABEL_CHARACTERS, "t", "l") + _marks(cell)


def _cell(cell: Text, heading: Heading) -> str:
    text = r"\,$\pm$\,".join(map(escape, cell.text.split(" ± ")))
    hangs = cell.marks and heading.align == "right"  # so that the digits stay in line
    marks = rf"\rlap{{{_marks(cell)}}}" if hangs else _marks(cell)
    return (rf"\textbf{{{text}}}" if cell.bold else text) + marks


def _marks(cell: Text) -> str:
    return rf"\textsuperscript{{{escape(cell.marks)}}}" if cell.marks else ""

"""Tables as LaTeX. They need the booktabs and graphicx packages, and compile with pdflatex."""

import re
import unicodedata

from bench.report.table import Table, Text

WIDEST = 9  # columns of numbers; more would shrink past reading
SPECIAL = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    # Braced, since they would be read as arguments of the line break before them.
    **{char: f"{{{char}}}" for char in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", '"': "''", "`": r"\`{}", "’": "'"},
    **{"±": r"$\pm$", "†": r"$\dagger$", "×": r"$\times$", "−": "$-$", "–": "--", "—": "---"},
    **{"¹": r"\textsuperscript{1}", "²": r"\textsuperscript{2}", "³": r"\textsuperscript{3}"},
    **{"ⁿ": r"\textsuperscript{n}", "ß": r"\ss{}", "ø": r"\o{}", "λ": r"$\lambda$"},
    "Δ": r"$\Delta$",
}
ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"'}


def escape(text: str) -> str:
    escaped = "".join(map(_escape_character, re.sub(r"\s+", " ", text).replace("--", "-\0-")))
    return escaped.replace("\0", "{}")


def _escape_character(char: str) -> str:
    if char in SPECIAL:
        return SPECIAL[char]
    if " " <= char <= "~" or char == "\0":
        return char
    if "α" <= char <= "ω" and char not in "ος":
        return f"$\\{unicodedata.name(char).split()[-1].lower()}$"
    base, *accents = list(unicodedata.normalize("NFD", char))
    if base.isascii() and len(accents) == 1 and accents[0] in ACCENTS:
        return f"\\{ACCENTS[accents[0]]}{{{base}}}"
    return f"{{[}}U+{ord(char):04X}{{]}}"  # pdflatex has no glyph for it


def to_latex(table: Table) -> str:
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}[tbp]",
        r"\centering\small",
        rf"\caption{{{escape(table.caption)}}}",
        rf"\label{{tab:{table.name}}}",
    ]
    for part in table.stacked(WIDEST):
        lines += _tabular(part)
    if table.notes:
        notes = " ".join(escape(note) for note in table.notes)
        lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {notes}}}")
    return "\n".join([*lines, r"\end{table}", ""])


def _tabular(table: Table) -> list[str]:
    lines = [
        r"\par\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * (len(table.header) - 1)}}}",
        r"\toprule",
        *_group_lines(table),
        _line([escape(name) for name in table.header]),
    ]
    for section in table.sections:
        lines += [r"\midrule", *(_line([_cell(cell) for cell in row]) for row in section)]
    return [*lines, r"\bottomrule", r"\end{tabular}}"]


def _group_lines(table: Table) -> list[str]:
    cells, rules, start = [""], "", 2
    for label, span in table.groups:
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{escape(label)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}"
        start += span
    return [_line(cells), rules] if table.groups else []


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Text) -> str:
    text = escape(cell.text).replace(r" $\pm$ ", r"\,$\pm$\,")
    text = rf"\textbf{{{text}}}" if cell.bold else text
    return rf"{text}\textsuperscript{{{escape(cell.marks)}}}" if cell.marks else text

"""Tables as LaTeX. They need the booktabs and graphicx packages, and compile with pdflatex."""

import re

from pylatexenc.latexencode import (
    RULE_DICT,
    UnicodeToLatexConversionRule,
    UnicodeToLatexEncoder,
    get_builtin_uni2latex_dict,
)

from bench.report.table import Table, Text

WIDEST = 9  # columns of numbers; more would shrink past reading
# Braces keep these from being read as arguments of the line break before them.
_OWN = {"[": "[", "]": "]", "*": "*", "|": "$|$", "`": r"\`{}", "\0": ""}
# Its forms of these come from a bitmap font on a plain installation, which publishers refuse.
_OWN |= {"†": r"$\dagger$", "×": r"$\times$", "³": r"\textsuperscript{3}"}
# pylatexenc also knows letters that need another font encoding than pdflatex's usual one.
_NEEDS_A_FONT = re.compile(
    r"\\(CYR|cyr|k\b|d[hj]\b|D[HJ]\b|th\b|TH\b|ng\b|NG\b|nument|ding|guil|quote)"
)
_RULES = {
    code: latex
    for code, latex in get_builtin_uni2latex_dict().items()
    if not _NEEDS_A_FONT.search(latex)
} | {ord(char): latex for char, latex in _OWN.items()}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_DICT, _RULES)],
    replacement_latex_protection="braces-all",
    unknown_char_policy="unihex",
    unknown_char_warning=False,
)


def escape(text: str) -> str:
    return str(_ENCODER.unicode_to_latex(re.sub(r"\s+", " ", text).replace("--", "-\0-")))


def to_latex(table: Table) -> str:
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}[tbp]",
        r"\centering\small",
        rf"\caption{{{escape(table.captioned('Bold'))}}}",
        rf"\label{{tab:{table.name}}}",
    ]
    for part in table.stacked(WIDEST):
        lines += _tabular(part)
    if table.notes:
        notes = " ".join(escape(note) for note in table.notes)
        lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize\raggedright {notes}}}")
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
    text = r"\,$\pm$\,".join(map(escape, cell.text.split(" ± ")))
    text = rf"\textbf{{{text}}}" if cell.bold else text
    return rf"{text}\textsuperscript{{{escape(cell.marks)}}}" if cell.marks else text

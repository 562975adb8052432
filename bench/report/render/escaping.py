"""Text as LaTeX that pdflatex sets with its usual fonts."""

import re
from functools import cache

from pylatexenc.latexencode import (
    RULE_DICT,
    UnicodeToLatexConversionRule,
    UnicodeToLatexEncoder,
    get_builtin_uni2latex_dict,
)

# Braces keep these from being read as arguments of the line break before them.
_OWN = {"[": "[", "]": "]", "*": "*", "|": "$|$", "`": r"\`{}", "\0": ""}
# Its forms of these come from a bitmap font on a plain installation, which publishers refuse.
_OWN |= {"•": r"$\bullet$", "◦": r"$\circ$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
_OWN |= {"†": r"$\dagger$", "×": r"$\times$", "³": r"\textsuperscript{3}", "−": "$-$"}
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


@cache
def escape(text: str) -> str:
    return str(_ENCODER.unicode_to_latex(re.sub(r"\s+", " ", text).replace("--", "-\0-")))

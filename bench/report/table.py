"""A table apart from its format. Every string in it is plain text; each renderer escapes it."""

import math
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Text:
    text: str
    marks: str = ""  # set as a superscript
    bold: bool = False

    def __str__(self) -> str:
        return f"{self.text} [{self.marks}]" if self.marks else self.text


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    header: list[str]  # the first column included
    sections: list[list[list[Text]]]  # blocks of rows, ruled apart
    notes: list[str] = field(default_factory=list)
    groups: list[tuple[str, int]] = field(default_factory=list)  # over the columns after the first
    emphasis: str = ""  # what the bold cells are

    def captioned(self, mark: str = "Bold") -> str:
        return f"{self.caption} {mark} marks {self.emphasis}." if self.emphasis else self.caption

    @property
    def flat_header(self) -> list[str]:
        """The header in one line, for formats that cannot span columns."""
        over = ["", *(label for label, span in self.groups for _ in range(span))]
        over += [""] * (len(self.header) - len(over))
        return [
            f"{top}: {name}" if top else name for top, name in zip(over, self.header, strict=True)
        ]

    @property
    def rows(self) -> list[list[Text]]:
        return [row for section in self.sections for row in section]

    def stacked(self, widest: int) -> list["Table"]:
        """Parts of about equal width, cut between groups, each with the first column."""
        count = len(self.groups) or len(self.header) - 1
        span = self.groups[0][1] if self.groups else 1
        per_part = math.ceil(count / math.ceil(count / max(1, widest // span)))
        parts = []
        for first in range(0, count, per_part):
            last = first + per_part >= count  # it also takes the columns that have no group
            kept = slice(1 + first * span, None if last else 1 + (first + per_part) * span)
            blocks = [[[row[0], *row[kept]] for row in block] for block in self.sections]
            header, groups = [self.header[0], *self.header[kept]], self.groups[first:][:per_part]
            parts.append(replace(self, header=header, sections=blocks, groups=groups))
        return parts

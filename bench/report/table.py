"""A table apart from its format. Every string in it is plain text; each renderer escapes it."""

import itertools
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Text:
    text: str
    marks: str = ""  # set as a superscript
    bold: bool = False
    method: str = ""  # of the row that it names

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
    keys: list[tuple[str, str]] = field(default_factory=list)  # by column: dataset and rule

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

    @property
    def spans(self) -> list[int]:
        """Of the runs of columns, after the first, that belong together."""
        grouped = [span for _, span in self.groups]
        return grouped + [1] * (len(self.header) - 1 - sum(grouped))

    def with_columns(self, first: int, stop: int) -> "Table":
        """The first column, and these of `spans`."""
        kept = slice(1 + sum(self.spans[:first]), 1 + sum(self.spans[:stop]))
        blocks = [[[row[0], *row[kept]] for row in block] for block in self.sections]
        header = [self.header[0], *self.header[kept]]
        return replace(self, header=header, sections=blocks, groups=self.groups[first:stop])

    def with_rows(self, first: int, stop: int) -> "Table":
        ends = list(itertools.accumulate(map(len, self.sections), initial=0))
        blocks = [
            b[max(first - n, 0) : max(stop - n, 0)]
            for n, b in zip(ends, self.sections, strict=False)
        ]
        return replace(self, sections=[block for block in blocks if block])

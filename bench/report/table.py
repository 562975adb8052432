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
class Notes:
    printed: list[str] = field(default_factory=list)  # two or three lines, for a paper's reader
    details: list[str] = field(default_factory=list)  # the rest, for its author

    def __add__(self, other: "Notes") -> "Notes":
        printed, details = self.printed + other.printed, self.details + other.details
        return Notes(*(list(dict.fromkeys(filter(None, each))) for each in (printed, details)))


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    header: list[str]  # the first column included
    blocks: list[list[list[Text]]]  # of rows, ruled apart
    notes: Notes = field(default_factory=Notes)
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
        return [row for block in self.blocks for row in block]

    @property
    def spans(self) -> list[int]:
        """Of the runs of columns, after the first, that belong together."""
        grouped = [span for _, span in self.groups]
        return grouped + [1] * (len(self.header) - 1 - sum(grouped))

    def with_columns(self, first: int, stop: int) -> "Table":
        """The first column, and these of the others. Each group keeps what is left of it."""
        kept = slice(1 + first, 1 + stop)
        blocks = [[[row[0], *row[kept]] for row in block] for block in self.blocks]
        ends = itertools.pairwise(itertools.accumulate(self.spans, initial=0))
        groups = [
            (label, span)
            for (label, _), (start, end) in zip(self.groups, ends, strict=False)
            if (span := min(end, stop) - max(start, first)) > 0
        ]
        header = [self.header[0], *self.header[kept]]
        return replace(self, header=header, blocks=blocks, groups=groups)

    def with_rows(self, first: int, stop: int) -> "Table":
        starts = itertools.accumulate(map(len, self.blocks), initial=0)
        blocks = [
            block[max(first - start, 0) : max(stop - start, 0)]
            for start, block in zip(starts, self.blocks, strict=False)
        ]
        return replace(self, blocks=[block for block in blocks if block])

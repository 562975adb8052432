"""A table apart from its format. Every string in it is plain text; each renderer escapes it."""

from dataclasses import dataclass, field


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

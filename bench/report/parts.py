"""The parts of a report, apart from their format. Their strings are plain, unescaped text."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Text:
    text: str
    marks: str = ""  # set as a superscript
    bold: bool = False
    method: str = ""  # of the row that it names
    place: str = ""  # of that row, on a leaderboard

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
class Heading:
    text: str
    group: str = ""  # stands over the neighbouring columns that share it
    # The web page filters columns by these.
    dataset: str = ""
    rule: str = ""
    align: Literal["center", "left", "right"] = "center"


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    headings: list[Heading]  # of the columns after the first, which names the methods
    blocks: list[list[list[Text]]]  # of rows, ruled apart
    notes: Notes
    emphasis: str  # what the bold cells are
    corner: str = "Method"  # the first column's heading
    is_compact: bool = False  # in LaTeX its type is smaller, and its columns stay together
    lead: str = ""  # opens the caption in a file, which has no heading above it

    def captioned(self, mark: str = "Bold") -> str:
        return f"{self.caption} {mark} marks {self.emphasis}." if self.emphasis else self.caption

    @property
    def header(self) -> list[str]:
        return [self.corner, *(heading.text for heading in self.headings)]

    @property
    def flat_header(self) -> list[str]:
        """Return the header in one line, for formats that cannot span columns."""
        names = (f"{h.group}: {h.text}" if h.group else h.text for h in self.headings)
        return [self.corner, *names]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Return each group's label and width. Columns outside any group come last."""
        runs = itertools.groupby(heading.group for heading in self.headings)
        return [(label, len(list(run))) for label, run in runs if label]

    @property
    def rows(self) -> list[list[Text]]:
        return [row for block in self.blocks for row in block]

    def with_columns(self, first: int, stop: int) -> "Table":
        """Keep the methods' names, and this range of the other columns."""
        blocks = [[[row[0], *row[1:][first:stop]] for row in block] for block in self.blocks]
        return replace(self, headings=self.headings[first:stop], blocks=blocks)

    def with_rows(self, first: int, stop: int) -> "Table":
        starts = itertools.accumulate(map(len, self.blocks), initial=0)
        blocks = [
            block[max(first - start, 0) : max(stop - start, 0)]
            for start, block in zip(starts, self.blocks, strict=False)
        ]
        return replace(self, blocks=[block for block in blocks if block])


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: "Callable[[], Figure]"
    dataset: str = ""  # if it shows one alone


@dataclass(frozen=True)
class Leaderboard:
    """What a leaderboard's section has beside its tables and figures."""

    experiment: str
    case: str
    title: str  # of the experiment
    slices: dict[str, dict[str, Table]]  # for the page, by kind and name; all tasks come first
    rows: list[dict[str, object]]  # of leaderboard.csv
    task_rows: list[dict[str, object]]  # of leaderboard-tasks.csv


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    tables: list[Table]  # the first is the one that the terminal shows
    plots: list[Plot]
    # These are on the page, and have no file of their own.
    by_rule: dict[str, Table] = field(default_factory=dict)  # the first table under other rules
    by_dataset: list[Table] = field(default_factory=list)
    leaderboard: Leaderboard | None = None

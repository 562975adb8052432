"""The options that answer the checks' questions, which a fit's folder remembers for the next."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from bench.core.errors import option
from bench.core.reading_options import LabelReading
from bench.readers.cells import fold

OUTCOME = {"label", "positive", "unlabeled", "negative"}


class Choices(BaseModel):
    ignore: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()
    group: str | None = None
    # The rest say which rows of a file of positives are positive.
    label: str | None = None
    positive: tuple[str, ...] = ()
    unlabeled: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()

    @classmethod
    def of(cls, reading: LabelReading) -> Self:
        kept = {"ignore", "trust", "group", *(OUTCOME if reading.positives else ())}
        return cls(**reading.model_dump(include=kept))

    def added_to(
        self, reading: LabelReading, columns: Iterable[str]
    ) -> tuple[LabelReading, list[str]]:
        """Return `reading` with the choices on those `columns` that it leaves open, and a note."""
        used = [reading.label, reading.id, reading.group, *reading.categorical, *reading.numeric]
        untouched = _folded(columns) - _folded([*reading.ignore, *reading.trust])
        unused = untouched - _folded([*used, *reading.text])
        lists = {
            "ignore": tuple(name for name in self.ignore if fold(name) in unused),
            "trust": tuple(name for name in self.trust if fold(name) in untouched),
        }
        update: dict[str, object] = {by: (*getattr(reading, by), *new) for by, new in lists.items()}
        if not reading.group and fold(self.group or "") in unused:
            update["group"], lists["group"] = self.group, (str(self.group),)
        if reading.positives and not reading.label and fold(self.label or "") in unused:
            update["label"], lists["label"] = self.label, (str(self.label),)
            if not (reading.positive or reading.unlabeled or reading.negative):
                values = {by: getattr(self, by) for by in sorted(OUTCOME - {"label"})}
                update, lists = update | values, lists | values
        said = " ".join(option(by, ",".join(names)) for by, names in lists.items() if names)
        notes = [f"As in this folder's last fit: {said}."] if said else []
        return reading.model_copy(update=update), notes


def _folded(names: Iterable[str | None]) -> set[str]:
    return {fold(name) for name in names if name}

"""What the user may say about a file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    label: str | None = None
    id: str | None = None
    positive: tuple[str, ...] = ()
    unlabeled: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    group: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None
    text_encoder: str | None = None

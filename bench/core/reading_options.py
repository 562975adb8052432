"""The options that say how a user's file is read."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator

from bench.core.options import Labels, Names, Options, declared


class Parsing(Options):
    """How a file is written."""

    id: str | None = declared(None, "COLUMN", "The column of row ids. By default, id.")
    sheet: str | None = declared(None, "NAME", "The sheet to read from a workbook.")
    no_header: bool = declared(
        False, "", "The first row is data. Columns are named 1, 2 and so on."
    )
    encoding: str | None = declared(None, "NAME", "The encoding, if not Unicode, such as cp1252.")
    decimal: Literal[".", ","] | None = declared(None, "", "The decimal mark, where it is unclear.")
    dates: Literal["dmy", "mdy"] | None = declared(None, "", "Day or month first, in 01/02/2024.")
    trust: Names = declared((), "LIST", "Columns to use as they are, despite a check.")


class Reading(Parsing):
    """What a table's columns mean."""

    label: str | None = declared(None, "COLUMN", "The label column. By default, label or target.")
    group: str | None = declared(None, "COLUMN", "Keep rows with the same value of this together.")
    ignore: Names = declared((), "LIST", "Columns to leave out.")
    categorical: Names = declared((), "LIST", "Columns to read as categories.")
    numeric: Names = declared((), "LIST", "Columns to read as numbers.")
    text: Names = declared((), "LIST", "Columns to read as free text.")
    text_encoder: str | None = declared(
        None, "NAME", "A sentence encoder for text, such as minilm."
    )


class LabelReading(Reading):
    positives: Path | None = declared(
        None, "FILE", "A file of the positives' rows or ids. With a label, only some of them are."
    )
    positive: Labels = declared((), "LIST", "Labels that mean positive.")
    unlabeled: Labels = declared((), "LIST", "Labels that mean unknown.")
    negative: Labels = declared((), "LIST", "Labels that mean known negative.")


def _path_as_text(given: object) -> object:
    return str(given) if isinstance(given, Path) else given


class BenchmarkReading(Reading):
    """How a table is read, to compare methods on it."""

    test: Annotated[str | None, BeforeValidator(_path_as_text)] = declared(
        None, "FILE|COLUMN", "Your table's test rows: a second file, or a column that marks them."
    )
    time: str | None = declared(None, "COLUMN", "Test on the latest fifth of your table's rows.")

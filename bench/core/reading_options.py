"""The options that say how a user's file is read."""

from pathlib import Path
from typing import Literal

from bench.core.options import Names, Options, declared


class Parsing(Options):
    """How a file is written."""

    id: str | None = declared(None, "COLUMN", "Names each row; never a feature. Usually id.")
    sheet: str | None = declared(None, "NAME", "The workbook's sheet.")
    no_header: bool = declared(
        False, "", "The first row is data. Columns are named 1, 2 and so on."
    )
    encoding: str | None = declared(None, "NAME", "Of text that is not Unicode, such as cp1252.")
    decimal: Literal[".", ","] | None = declared(None, "", "The decimal mark, where it is unclear.")
    dates: Literal["dmy", "mdy"] | None = declared(None, "", "The order in 01/02/2024.")
    trust: Names = declared((), "LIST", "Columns to use although a check doubts them.")


class Reading(Parsing):
    """What a table's columns mean."""

    label: str | None = declared(None, "COLUMN", "Usually label, target or class.")
    group: str | None = declared(None, "COLUMN", "The customer or patient, if one has many rows.")
    ignore: Names = declared((), "LIST", "Columns to leave out.")
    categorical: Names = declared((), "LIST", "Columns that hold codes.")
    numeric: Names = declared((), "LIST", "Columns that hold numbers.")
    text: Names = declared((), "LIST", "Columns that hold free text.")
    text_encoder: str | None = declared(None, "NAME", "A sentence encoder for those: minilm.")


class LabelReading(Reading):
    positives: Path | None = declared(
        None, "FILE", "The positives' rows or ids, in place of labels."
    )
    positive: Names = declared((), "LIST", "Labels that mean positive.")
    unlabeled: Names = declared((), "LIST", "Labels that mean unknown.")
    negative: Names = declared((), "LIST", "Labels of known negatives.")


class BenchmarkReading(Reading):
    """How a table that has every true label is read, to compare methods on it."""

"""Reading a column of labels."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.reading_options import LabelReading
from bench.core.spec import Array
from bench.core.text import counted, listed, split_names
from bench.readers.cells import NO_LEVEL, fold, tidy

POSITIVE, UNLABELED, NEGATIVE = 1, 0, -1
MEANINGS = {POSITIVE: "positive", UNLABELED: "unlabeled", NEGATIVE: "known negative"}
FEWEST_ROWS = 20  # of each kind
BLANK = "blank"
YES = ("1", "true", "yes", "y", "t", "positive", "pos")
NO = ("0", "false", "no", "n", "f", "negative", "neg")
UNKNOWN = (BLANK, "unlabeled", "unlabelled", "unknown", "u", "none", "-")


def spelled(column: pd.Series) -> pd.Series:
    """Normalise labels, so that 1.0, +1 and 1.0e+00 are "1", and an empty cell is "blank"."""
    places, texts = tidy(column, NO_LEVEL)
    plain = [re.sub(r"^\+?(-?\d+)([.,]0+)?(e\+?0+)?$", r"\1", t.replace("−", "-")) for t in texts]
    return pd.Series(np.array([text or BLANK for text in plain], object)[places])


def read_labels(column: pd.Series, reading: LabelReading) -> tuple[Array, str]:
    """Return POSITIVE, UNLABELED or NEGATIVE for each row, and a sentence that says why."""
    words = spelled(column)
    counts = {str(word): int(count) for word, count in words.value_counts().items()}
    meanings = _told(column, counts, reading)
    if not reading.positive:
        meanings = {word: POSITIVE for word in counts if word in YES} | meanings
    rest = [word for word in counts if word not in meanings]
    families = {"no" if word in NO else "unknown" if word in UNKNOWN else word for word in rest}
    familiar = reading.positive or families <= {"no", "unknown", "-1"}
    if len(families) > 1 or not familiar:
        raise BenchError(
            f"Column {column.name} holds {listing(counts)}. Say what each means with "
            f"{option('positive')}, {option('unlabeled')} and, for rows known to be negative, "
            f"{option('negative')}. Each takes a list of values, and '{BLANK}' is an empty cell."
        )
    meanings |= dict.fromkeys(rest, UNLABELED)
    parts = [
        f"{word} as {MEANINGS[meanings[word]]} ({counts[word]:,} rows)"
        for word in sorted(counts, key=lambda word: (-meanings[word], word))
    ]
    summary = f"Labels from column {column.name}: {', '.join(parts)}."
    return words.map(meanings).to_numpy(np.int8), summary


def question_of(column: object, positive_words: Iterable[str]) -> str:
    """Say what makes a row positive, in the same words however a file spells its yes."""
    words = sorted({"yes" if word in YES else word for word in positive_words})
    return f"{fold(str(column))} = {' or '.join(words)}"


def listing(counts: Mapping[str, int]) -> str:
    return listed(f"{word} ({counted(n, 'row')})" for word, n in counts.items())


def _told(column: pd.Series, counts: Mapping[str, int], reading: LabelReading) -> dict[str, int]:
    told = {POSITIVE: reading.positive, UNLABELED: reading.unlabeled, NEGATIVE: reading.negative}
    meanings: dict[str, int] = {}
    for meaning, given in told.items():
        for word in spelled(pd.Series(split_names(",".join(given), ",", counts), dtype="string")):
            if word not in counts:
                raise BenchError(f"Column {column.name} has no '{word}', only {listing(counts)}.")
            if meanings.setdefault(word, meaning) != meaning:
                raise BenchError(f"The label '{word}' was given two meanings. Keep one.")
    return meanings

"""A column that says which rows are for training and which for testing."""

import re

import pandas as pd

from bench.core.spec import Array
from bench.userdata.labels import BLANK, NO, YES, spelled

TRAIN = r"train(?:ing)?"
TEST = r"test(?:ing)?|hold[-_ ]?out|held[-_ ]?out"
VALIDATION = r"val(?:id(?:ation|ate)?)?|dev(?:elopment)?|eval(?:uation)?|calib(?:ration)?"
PART = re.compile(
    rf"(?:(?P<train>{TRAIN})|(?P<test>{TEST})|(?P<validation>{VALIDATION}))"
    r"(?:[-_ ]?(?:set|split|data|\d+))?"
)
# A flag named plain "test" or "training" may well be a medical test, or a course.
FLAG_NAME = re.compile(
    rf"(?i)(?:is|in|for)[-_ .]?(?:{TRAIN}|{TEST})(?:[-_ .]?set)?|(?:{TRAIN}|{TEST})[-_ .]?set"
)


def names_test_rows(column: pd.Series) -> bool:
    """Whether it plainly does, without the user's word for it."""
    is_flag = bool(FLAG_NAME.fullmatch(str(column.name)))
    return (is_flag or column.dtype.kind == "O") and marked_as_test(column, is_flag) is not None


def marked_as_test(column: pd.Series, may_be_a_flag: bool = True) -> Array | None:
    """Validation rows are training rows, unless there are no test rows."""
    words = spelled(column)
    distinct = set(words)
    if may_be_a_flag and distinct <= {*YES, *NO, BLANK}:
        flagged = words.isin(YES).to_numpy()
        return ~flagged if re.search(TRAIN, str(column.name), re.IGNORECASE) else flagged
    parts = {word: (found := PART.fullmatch(word)) and found.lastgroup for word in distinct}
    named = {part for word, part in parts.items() if word != BLANK}
    if None in named or not ("train" in named or may_be_a_flag):
        return None
    tested = next((part for part in ("test", "validation") if part in named), None)
    return None if tested is None else (words.map(parts) == tested).to_numpy()

"""Numbers and dates as people write them. Each function gives every way to read a column."""

import re

import numpy as np
import pandas as pd

from bench.spec import Array

# By convention, a value for each cell: NaN where it is missing or cannot be read that way.
Readings = dict[str, Array]

_TIME = r"(?:[ t,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])"
_YEAR_LAST = r"(\d\d?)[-/.](\d\d?)[-/.](?:\d{4}|\d\d)" + _TIME
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_NAMED = rf"(?:[a-z]+,? )?(?:{_DAY}[- ]{_MONTH}|{_MONTH} {_DAY}),?[- ](?:\d{{4}}|\d\d){_TIME}"


def number_readings(text: pd.Series) -> Readings:
    """With a decimal point, and with a decimal comma. `text` is tidy."""
    scale = np.ones(len(text))
    if text.str.contains(r"[^-0-9.,e]|-$").any():
        units = text[text != ""].str.extract(r"\d( [a-z°µμ/²³]+)$")[0]
        if units.notna().all() and units.nunique() == 1:
            text = text.str.removesuffix(units.iloc[0])
        text = text.str.replace("−", "-").str.replace(r"[$€£¥₹] ?| [$€£¥₹]", "", regex=True)
        text = text.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
        text = text.str.replace(r"^(.+)-$", r"-\1", regex=True)
        scale = np.where(text.str.endswith("%"), 100, 1)
        text = text.str.replace(r" ?%$", "", regex=True)
    readings = {}
    for decimal, thousands in (".,", ",."):
        group, point = f"[{thousands} '’]", re.escape(decimal)
        whole = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)"
        valid = text.str.fullmatch(rf"[-+]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?")
        plain = text[valid].str.replace(group, "", regex=True).str.replace(",", ".")
        values = np.full(len(text), np.nan)
        values[valid.to_numpy(bool)] = plain.astype("float64")
        readings[decimal] = np.where(np.isfinite(values), values / scale, np.nan)
    return readings


def date_readings(text: pd.Series) -> Readings:
    """Days since 1970 in UTC, with the day first and with the month first. `text` is tidy."""
    for century, years in (("20", "[0-2]"), ("19", "[3-9]")):  # as spreadsheets read them
        short_year = rf"^(\d\d?[-/.](?:\d\d?|[a-z]{{3}})[-/.])({years}\d)\b"
        text = text.str.replace(short_year, rf"\g<1>{century}\2", regex=True)
    year_last = text.str.fullmatch(_YEAR_LAST)
    certain = _days(text.where(text.str.fullmatch(f"{_YEAR_FIRST}|{_NAMED}")), dayfirst=False)
    fields = text[year_last].str.extract(_YEAR_LAST).astype(int)
    readings = {}
    for order, month in (("dmy", 1), ("mdy", 0)):
        # Nobody writes the month first with full stops.
        possible = (fields[month] <= 12) & ~(text[year_last].str.match(r"\d+\.") & (order == "mdy"))
        values = certain.copy()
        values[year_last.to_numpy(bool)] = _days(text[year_last].where(possible), order == "dmy")
        readings[order] = values
    return readings


def days_since_1970(moments: pd.Series) -> Array:
    in_utc = pd.to_datetime(moments, utc=True).dt.tz_localize(None).to_numpy("datetime64[s]")
    return np.asarray((in_utc - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def _days(text: pd.Series, dayfirst: bool) -> Array:
    upper = text.str.upper()
    return days_since_1970(
        pd.to_datetime(upper, format="mixed", dayfirst=dayfirst, utc=True, errors="coerce")
    )

"""Numbers, dates and times as people write them, and every way to read each."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.core.spec import Array

# By convention, a value for each text: NaN where it is empty or cannot be read that way.
Parses = dict[str, Array]

CURRENCIES = re.compile(
    r"[a-z]{0,2}[$€£¥₹₽₩₺₪₫฿₱₦]|usd|eur|gbp|jpy|cny|rmb|inr|rs|chf|cad|aud|nzd|sek|nok|dkk|kr|pln"
    r"|zł|czk|kč|huf|ron|rub|uah|try|brl|mxn|ars|clp|cop|zar|ngn|egp|aed|sar|ils|krw|sgd|hkd|twd"
    r"|thb|idr|rp|myr|php|vnd|pkr"
)
_SIGN = r"[-+−]?"
NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>{_SIGN}) ?(?P<before>{CURRENCIES.pattern}|[a-z]{{3}}(?= \S*[.,]))?"
    rf"(?(before)(?:\. | )?)(?P<inner>{_SIGN})"
    r"(?P<digits>[.,]?\d(?:[\d.,'’]| (?=\d))*(?:e[-+]?\d+)?)(?P<last>-)? ?"
    r"(?P<after>(?:[^\W\d_]|[°%‰/$€£¥₹₽₩₺₪₫]){1,12}[23]?)?\.?(?(open)\))"
)
_WHOLE = r"(?:[1-9]\d{0,2}(?:G\d{3})+|[1-9]\d?(?:G\d\d)+G\d{3}|\d+)"  # by threes, or as in India
_DIGITS = {
    point: re.compile(
        rf"(?:{_WHOLE.replace('G', group)}(?:[{point}]\d*)?|[{point}]\d+)(?:e[-+]?\d+)?"
    )
    for point, group in ((".", "[, '’]"), (",", "[. '’]"))
}
_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}

TIME = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])\.?m\.?)?")
_CLOCK = r"(?:[ t,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_CLOCK}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])"
_YEAR_LAST = r"(\d\d?)[-/.](\d\d?)[-/.](?:\d{4}|\d\d)" + _CLOCK
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_NAMED = rf"(?:[a-z]+,? )?(?:{_DAY}[- ]{_MONTH}|{_MONTH} {_DAY}),?[- ](?:\d{{4}}|\d\d){_CLOCK}"
DATE = re.compile(f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}")
# CST, IST and BST each name several zones, so they are refused.
ZONES = {
    -8: "pst", -7: "pdt|mst", -6: "mdt", -5: "est|cdt", -4: "edt", 0: "utc|gmt|wet", 1: "cet|west",
    2: "cest|eet", 3: "eest|msk", 8: "sgt|hkt", 9: "jst|kst", 10: "aest", 11: "aedt",
}  # fmt: skip


def parse_number(text: str) -> tuple[float, float, str]:
    """With a decimal point, with a decimal comma, and the unit."""
    if not (found := NUMBER.fullmatch(text)):
        return math.nan, math.nan, ""
    unit = (found["before"] or "") + (found["after"] or "")
    negative = found["open"] or found["last"] or (found["sign"] + found["inner"]).strip("+")
    scale = (-1 if negative else 1) * (100 if unit == "%" else 1)
    by_point, by_comma = (
        float(found["digits"].translate(_PLAIN[point])) / scale
        if digits.fullmatch(found["digits"])
        else math.nan
        for point, digits in _DIGITS.items()
    )
    return by_point, by_comma, unit.removesuffix("s") if len(unit) > 2 and "/" not in unit else unit


def parse_times(texts: Sequence[str]) -> Parses:
    """Days since midnight."""

    def days(found: re.Match[str]) -> float:
        hours = int(found[1]) % 12 + (12 if found[4] == "p" else 0) if found[4] else int(found[1])
        return (hours + int(found[2]) / 60 + float(found[3] or 0) / 3600) / 24

    return {"clock": np.array([days(m) if m else np.nan for m in map(TIME.fullmatch, texts)])}


def parse_dates(texts: Sequence[str]) -> Parses:
    """Days since 1970 in UTC, with the day first and with the month first."""
    text = pd.Series(texts, dtype="string")
    for century, years in (("20", "[0-2]"), ("19", "[3-9]")):  # as spreadsheets read them
        short_year = rf"^(\d\d?[-/.](?:\d\d?|[a-z]{{3}})[-/.])({years}\d)\b"
        text = text.str.replace(short_year, rf"\g<1>{century}\2", regex=True)
    for hours, names in ZONES.items():
        text = text.str.replace(rf" (?:{names})$", f" {hours:+03}:00", regex=True)
    text = text.mask(text.str.contains(r":\d\d.* [a-z/_]{3,}$"), "")
    year_last = text.str.fullmatch(_YEAR_LAST)
    certain = _days(text.where(text.str.fullmatch(f"{_YEAR_FIRST}|{_NAMED}")), dayfirst=False)
    fields = text[year_last].str.extract(_YEAR_LAST).astype(int)
    parses = {}
    for order, month in (("dmy", 1), ("mdy", 0)):
        # Nobody writes the month first with full stops.
        possible = (fields[month] <= 12) & ~(text[year_last].str.match(r"\d+\.") & (order == "mdy"))
        values = certain.copy()
        values[year_last.to_numpy(bool)] = _days(text[year_last].where(possible), order == "dmy")
        parses[order] = values
    return parses


def days_since_1970(moments: pd.Series) -> Array:
    in_utc = pd.to_datetime(moments, utc=True).dt.tz_localize(None).to_numpy("datetime64[s]")
    return np.asarray((in_utc - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def _days(text: pd.Series, dayfirst: bool) -> Array:
    upper = text.str.upper()
    return days_since_1970(
        pd.to_datetime(upper, format="mixed", dayfirst=dayfirst, utc=True, errors="coerce")
    )

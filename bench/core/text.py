"""Text for people: messages, lists, and CSV and HTML in which users' text stays text."""

import csv
import io
import logging
import re
import sys
from collections.abc import Iterable, Sequence

FORMULA = re.compile(r"(?![-+][\d.]+\Z)\s*[=+\-@]|[\t\r]")


class _Messages(logging.Handler):
    """A handler that looks standard error up each time, as the live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def show_messages() -> None:
    """Send progress and warnings to standard error, unless `bench`'s log is already set up."""
    log = logging.getLogger("bench")
    if not log.handlers:
        log.handlers, log.propagate = [_Messages()], False
        log.setLevel(log.level or logging.INFO)


def listed(items: Iterable[str], most: int = 8) -> str:
    names = list(items)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def split_names(text: str, separator: str, known: Iterable[str]) -> list[str]:
    """Split a list of names, except within a known name. The longest such name wins."""
    whole = sorted((name for name in known if separator in name), key=len, reverse=True)
    mark = re.escape(separator)
    name = "|".join([*map(re.escape, whole), f"[^{mark}]*?"])
    return list(filter(None, re.findall(rf"(?i)(?:^|{mark})\s*({name})\s*(?={mark}|$)", text)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return buffer.getvalue()


def _inert(value: object) -> object:
    """Quote text that a spreadsheet would run as a formula. A signed number is left alone."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def to_html(package: str, **values: object) -> str:
    """Render a package's page.html, which may extend base.html."""
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    loader = ChoiceLoader([PackageLoader(owner, ".") for owner in (package, "bench.core")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("page.html").render(values)

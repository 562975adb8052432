"""Writing a report's files."""

import base64
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import get_args

from bench.core.errors import BenchError, option
from bench.core.files import write_text, writing
from bench.core.options import Rule
from bench.core.text import to_csv, to_html
from bench.report.parts import Section
from bench.report.render.latex import to_latex
from bench.report.render.text_formats import to_markdown
from bench.store.contents import Contents
from bench.store.frame import COLUMNS, trial_rows

MANIFEST = ".report.json"


def write_report_files(
    out: Path, contents: Contents, sections: Sequence[Section], rule: Rule | None
) -> None:
    texts = {
        "trials.csv": to_csv([COLUMNS, *trial_rows([*contents.entries, *contents.tuning], rule)])
    }
    if boards := [section.leaderboard for section in sections if section.leaderboard]:
        texts["leaderboard.csv"] = _csv([row for board in boards for row in board.rows])
        texts["leaderboard-tasks.csv"] = _csv([row for board in boards for row in board.task_rows])
    files: dict[str, bytes] = {}
    previews = {}
    for section in sections:
        for table in section.tables:
            texts[f"{table.name}.tex"] = to_latex(table)
            texts[f"{table.name}.md"] = to_markdown(table)
            rows = [[str(text) for text in row] for row in table.rows]
            texts[f"{table.name}.csv"] = to_csv([table.flat_header, *rows])
        for plot in section.plots:
            from bench.core.plotting import paper_style, render  # slow to import

            with paper_style():
                figure = render(plot.draw())
            files |= {f"{plot.name}.{kind}": data for kind, data in figure.files.items()}
            previews[plot.name] = base64.b64encode(figure.preview()).decode()
    texts["index.html"] = _page(contents, sections, previews)
    with writing(out):
        _replace_report(out, files | {name: text.encode() for name, text in texts.items()})


def _csv(rows: Sequence[dict[str, object]]) -> str:
    return to_csv([list(rows[0]), *(list(row.values()) for row in rows)])


def _page(contents: Contents, sections: Sequence[Section], previews: dict[str, str]) -> str:
    listed = sorted(contents.entries, key=lambda e: (e.metadata.dataset_order, e.metadata.order))
    datasets = {
        e.dataset: ", ".join(filter(None, [e.metadata.dataset_title, e.copy])) for e in listed
    }
    families = {e.dataset: e.spec.dataset.partition(":")[0] for e in listed if e.metadata.region}
    datasets = {families.get(k, k): families.get(k, title) for k, title in datasets.items()}
    in_tables = {h.dataset for section in sections for t in section.tables for h in t.headings}
    datasets = {name: title for name, title in datasets.items() if name in in_tables}
    # The cases of one leaderboard share a part of the page.
    parts = groupby(sections, lambda s: s.leaderboard.experiment if s.leaderboard else id(s))
    methods = sorted({(e.metadata.order, e.spec.method, e.metadata.title) for e in listed})
    return to_html(
        "bench.report.render",
        sections=sections,
        parts=[list(part) for _, part in parts],
        counts=sorted(Counter(entry.status for entry in contents.entries).items()),
        failed=[entry.record for entry in contents.entries if entry.status == "failed"],
        previews=previews,
        datasets=datasets,
        methods={method: title for _, method, title in methods},
        own={entry.spec.method for entry in listed if entry.spec.code_hash},
        rules=get_args(Rule),
        outdated=len(contents.outdated),
        latex=to_latex,
    )


def _replace_report(out: Path, files: dict[str, bytes]) -> None:
    """Write the files, replacing or removing only those that an earlier report wrote."""
    out.mkdir(parents=True, exist_ok=True)
    earlier: set[str] = set()
    with suppress(FileNotFoundError, ValueError, KeyError):
        earlier = set(json.loads((out / MANIFEST).read_text())["files"])
    if foreign := sorted(name for name in files.keys() - earlier if (out / name).exists()):
        raise BenchError(
            f"{out / foreign[0]} is not from an earlier report, and would be overwritten. "
            f"Move it, or change {option('out')}."
        )
    _write_manifest(out, earlier | files.keys())  # first, so that an interrupted report can rerun
    for name, content in files.items():
        (out / name).write_bytes(content)
    for name in earlier - files.keys():
        (out / Path(name).name).unlink(missing_ok=True)
    _write_manifest(out, files)


def _write_manifest(out: Path, names: Iterable[str]) -> None:
    write_text(out / MANIFEST, json.dumps({"format": 1, "files": sorted(names)}, indent=0) + "\n")

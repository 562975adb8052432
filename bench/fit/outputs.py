"""The files that `bench fit` and `bench predict` write."""

import base64
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bench.core.errors import BenchError, option
from bench.core.files import check_writable, is_stream, replacing, write_files, writing
from bench.core.plotting import COLOURS, PAGE_INCHES, paper_style, render
from bench.core.spec import Array
from bench.core.text import to_csv, to_html
from bench.fit.model import DESCRIPTION, WEIGHTS, model_files
from bench.fit.selection import Fit
from bench.fit.summary import THRESHOLD, Summary
from bench.userdata.examples import Examples
from bench.userdata.labels import NEGATIVE, POSITIVE, UNLABELED
from bench.userdata.readers.cells import cell_text

SCORES, SUMMARY, REPORT = "scores.csv", "summary.json", "report.html"
# How each file starts, in every release that has written it.
SIGNATURES = {
    SCORES: rb"[^\n]*,probability,prediction\n",
    SUMMARY: rb'\{\s*"format": \d+,\s*"method"',
    REPORT: rb"(?s)<!doctype html>.*<title>bench fit</title>",
    DESCRIPTION: rb'\{"format":\d+,"weights_sha256"',
    WEIGHTS: rb'(?s).{8}\{"0\.',
}
TOP_ROWS = 25
TOP_COLUMNS = 8


def check_target(target: Path, kind: str, inputs: Iterable[Path]) -> None:
    """Before any slow work. Only an earlier file of the same `kind` may be replaced."""
    check_writable(target)
    if is_stream(target) or not target.exists():
        return
    if target.is_file() and target.resolve() not in map(Path.resolve, inputs):
        with target.open("rb") as file:
            if not (start := file.read(1000)) or re.match(SIGNATURES[kind], start):
                return
    raise BenchError(
        f"{target} is an input, or is not a file that bench wrote, so it is not replaced. "
        f"Move it, or change {option('out')}."
    )


def write_scores(path: Path, chunks: Iterable[tuple[pd.Series, Array]]) -> int:
    """The file appears only when it is whole. It returns the number of rows."""
    rows = 0
    with writing(path), replacing(path) as file:
        for ids, probabilities in chunks:
            file.write(_score_lines(ids, probabilities, with_header=not rows))
            rows += len(ids)
    return rows


def write_fit(out: Path, examples: Examples, fit: Fit, summary: Summary) -> None:
    """A row whose class is known gets 1 or 0 in the place of its score."""
    labels, scores = examples.labels, np.zeros(len(examples.labels))
    scores[labels != NEGATIVE] = fit.probabilities
    top, figure = _top_rows(examples, scores), base64.b64encode(_histogram(scores, labels)).decode()
    id_column = None if examples.ids is None else str(examples.ids.name)
    files = model_files(fit.model, examples.features, id_column) | {
        SCORES: _score_lines(examples.names, np.where(labels == POSITIVE, 1, scores), True),
        REPORT: to_html("bench.fit", REPORT, summary=summary, top=top, figure=figure).encode(),
        SUMMARY: f"{summary.model_dump_json(indent=2)}\n".encode(),
    }
    with writing(out, "Its earlier files are as they were."):
        write_files({out / name: content for name, content in files.items()})


def _score_lines(ids: pd.Series, probabilities: Array, with_header: bool) -> bytes:
    pairs = zip(ids.tolist(), probabilities.tolist(), strict=True)
    lines = [[name, float(f"{p:.8g}"), int(p > THRESHOLD)] for name, p in pairs]
    return to_csv(
        [[ids.name, "probability", "prediction"], *lines] if with_header else lines
    ).encode()


def _top_rows(examples: Examples, scores: Array) -> list[list[str]]:
    """The header, and then the rows."""
    unlabeled = np.flatnonzero(examples.labels == UNLABELED)
    top = unlabeled[np.argsort(-scores[unlabeled], kind="stable")[:TOP_ROWS]]
    cells = (
        pd.DataFrame(index=top)
        if examples.cells is None
        else examples.cells.iloc[top, :TOP_COLUMNS]
    )
    rows = [
        [str(examples.names.iloc[row]), f"{scores[row]:.3f}", *map(cell_text, values)]
        for row, values in zip(top, cells.to_numpy(object), strict=True)
    ]
    return [[str(examples.names.name), "probability", *cells.columns], *rows]


def _histogram(scores: Array, labels: Array) -> bytes:
    with paper_style():
        figure = Figure((PAGE_INCHES, 1.8), layout="constrained")
        sides = {"Labeled positives, held out": POSITIVE, "Unlabeled rows": UNLABELED}
        for axes, (title, side), colour in zip(
            figure.subplots(1, 2), sides.items(), COLOURS, strict=False
        ):
            axes.hist(scores[labels == side], bins=20, range=(0, 1), color=colour)
            axes.set(title=title, xlabel="Probability", ylabel="Rows")
        return render(figure)["png"]

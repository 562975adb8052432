"""The files that `bench fit` and `bench predict` write."""

import base64
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bench.data.sheets.cells import cell_text
from bench.errors import BenchError, StorageError
from bench.files import check_writable, replacing, write_text
from bench.fit.model import DESCRIPTION, WEIGHTS, Model, save_model
from bench.fit.summary import THRESHOLD, Summary
from bench.inputs.examples import Examples
from bench.inputs.labels import POSITIVE, UNLABELED
from bench.plotting import COLOURS, PAGE_INCHES, paper_style, render
from bench.report.plain import to_csv
from bench.report.writer import template
from bench.spec import Array

SCORES, SUMMARY, REPORT = "scores.csv", "summary.json", "report.html"
FILES = (SCORES, SUMMARY, REPORT, DESCRIPTION, WEIGHTS)
TOP_ROWS = 25
TOP_COLUMNS = 8


def check_targets(targets: Iterable[Path], kept: Iterable[Path]) -> None:
    """Before any slow work."""
    inputs = {path.resolve() for path in kept}
    for target in targets:
        if target.resolve() in inputs or target.is_dir():
            raise BenchError(f"Writing {target} would replace an input or a folder. Change --out.")
        check_writable(target)


def write_scores(path: Path, chunks: Iterable[tuple[pd.Series, Array]]) -> int:
    """The file appears only when it is whole. It returns the number of rows."""
    rows = 0
    with _writing(path), replacing(path) as file:
        for ids, probabilities in chunks:
            header = [[ids.name, "probability", "prediction"]] * (rows == 0)
            pairs = zip(ids.tolist(), probabilities.tolist(), strict=True)
            lines = [[name, float(f"{p:.8g}"), int(p > THRESHOLD)] for name, p in pairs]
            file.write(to_csv([*header, *lines]).encode())
            rows += len(ids)
    return rows


def write_fit(out: Path, examples: Examples, scores: Array, model: Model, summary: Summary) -> None:
    """`scores` are out of fold. A row whose class is known gets 1 or 0 in their place."""
    labels = examples.labels
    page = template("bench.fit", "report.html").render(
        summary=summary,
        top=_top_rows(examples, scores),
        figure=base64.b64encode(_histogram(scores, labels)).decode(),
    )
    with _writing(out):
        save_model(out, model, examples.features, examples.id_column)
        write_scores(
            out / SCORES,
            [(examples.ids, np.where(labels == UNLABELED, scores, labels == POSITIVE))],
        )
        write_text(out / REPORT, page)
        write_text(out / SUMMARY, summary.model_dump_json(indent=2) + "\n")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"Could not write {path}: {error.strerror}.") from error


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
        [str(examples.ids.iloc[row]), f"{scores[row]:.3f}", *map(cell_text, values)]
        for row, values in zip(top, cells.to_numpy(object), strict=True)
    ]
    return [[str(examples.ids.name), "probability", *cells.columns], *rows]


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

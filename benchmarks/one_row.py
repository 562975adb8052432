"""The CPU time in which a running process scores one row with a default `PUClassifier`."""

import statistics
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

from bench import PUClassifier

ROWS, CALLS = 3000, 200


def tables() -> tuple[dict[str, Any], Any]:
    """Return tables of 24 columns, and their labels. Trees and a linear model both help."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 24))
    truth = x[:, :8].sum(1) / 2 + 2 * x[:, 0] * x[:, 1] + rng.logistic(size=ROWS) > 1
    labels = truth & (rng.random(ROWS) < 0.3)
    numbers = pd.DataFrame(x).add_prefix("column ")
    levels = numbers.iloc[:, 12:].map(lambda value: "high" if value > 0 else "low")
    words = ["".join(letters) for letters in rng.choice(list("abcdefghij"), (3000, 6))]
    notes = [" ".join(words[place] for place in row) for row in rng.integers(3000, size=(ROWS, 20))]
    by_name = {
        "Numbers": numbers,
        "Numbers and 12 categories": numbers.iloc[:, :12].join(levels),
        "Numbers and a text": numbers.iloc[:, :23].assign(note=notes),
    }
    return by_name, labels


def milliseconds(model: PUClassifier, table: Any) -> float:
    seconds = []
    for row in [table[place : place + 1] for place in range(CALLS)]:
        started = time.process_time()
        model.predict_proba(row)
        seconds.append(time.process_time() - started)
    return 1000 * statistics.median(seconds)


def main() -> None:
    warnings.simplefilter("ignore")
    by_name, labels = tables()
    for name, table in by_name.items():
        model = PUClassifier(prior=0.25).fit(table, labels)
        methods = ", ".join(model.summary_["averaged"] or [model.method_])
        print(f"{name}: {milliseconds(model, table):.1f} ms, with {methods}")


if __name__ == "__main__":
    main()

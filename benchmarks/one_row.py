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
    """Return three tables of 24 columns, and their labels. Trees and a linear model both help."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 24))
    truth = x[:, :8].sum(1) / 2 + 2 * x[:, 0] * x[:, 1] + rng.logistic(size=ROWS) > 1
    numbers = pd.DataFrame(x).add_prefix("column ")
    words = numbers.iloc[:, 12:].map(
        lambda value: ("low", "usual", "high")[int(value > 0) + int(value > 1)]
    )
    by_name = {
        "An array": x,
        "A DataFrame of numbers": numbers,
        "A DataFrame of numbers and categories": numbers.iloc[:, :12].join(words),
    }
    return by_name, truth & (rng.random(ROWS) < 0.3)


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

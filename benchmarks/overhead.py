"""Where a `short` trial's CPU time goes. Run it with the workers' environment; `harness` does."""

import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch

from bench.api import Backbone
from bench.engine.trial import run_trial
from benchmarks.common import plan

seconds: dict[str, float] = defaultdict(float)


def time_calls(owner: type, name: str, account: str) -> None:
    original = getattr(owner, name)

    def timed(*arguments: Any, **options: Any) -> Any:
        started = time.process_time()
        try:
            return original(*arguments, **options)
        finally:
            seconds[account] += time.process_time() - started

    setattr(owner, name, timed)


def main(method: str, dataset: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        grid = {"methods": [method], "datasets": [dataset], "seeds": [100]}
        # A worker pays its imports once, so they are paid here before the clock starts.
        run_trial(plan(**grid, budget="smoke")[0], "cpu", Path(folder, "warm.pt"))
        for name in ("until", "_features_from", "classify"):
            time_calls(Backbone, name, "passes")
        time_calls(torch.Tensor, "backward", "passes")
        record, _ = run_trial(plan(**grid)[0], "cpu", Path(folder, "trial.pt"))
    total, accuracy = record.run.cpu_seconds, record.selected("val")["val_accuracy"]
    print(
        f"{method} on {dataset}: {total:.0f} CPU s, {1 - seconds['passes'] / total:.1%} outside "
        f"the network's passes, peak {record.run.peak_memory_mb:.0f} MB, "
        f"validation accuracy {accuracy:.1%}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The options of running, sweeping and tuning."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from bench.core.options import (
    DEFAULT_RESULTS,
    Assignments,
    Case,
    Kept,
    Methods,
    Names,
    TrainingOptions,
    as_names,
    as_pieces,
    declared,
)
from bench.core.reading_options import BenchmarkReading


class RunOptions(BenchmarkReading, Case, TrainingOptions):
    """The options of a run. Only those that were given replace an experiment's own."""

    add: Methods = declared((), "LIST", "Methods or groups that join an experiment's own.")
    case: Names = declared((), "LIST", "Run only these of an experiment's named cases.")
    datasets: Annotated[tuple[str | Path | type, ...], BeforeValidator(as_pieces)] = declared(
        (),
        "LIST",
        "Names from `bench list`, SOURCE:0+3+5 to choose the positive classes, or your files.",
    )
    seeds: Any = declared(5, "N|LIST", "A count (5), a list (3,7) or one seed with a comma (100,).")
    settings: Path | None = declared(
        None, "FILE", "Use the settings that `bench tune` wrote to this file."
    )
    untuned: bool = declared(False, "", "Leave out the presets that were found by tuning.")
    devices: Names = declared((), "LIST", "cpu, mps or cuda:0,cuda:1. By default, every CUDA GPU.")
    jobs: int | None = declared(None, "N", "Trials at once on each GPU, or on the CPU.", ge=1)
    ray: str | None = declared(None, "ADDRESS", "Run on this Ray cluster.")
    shard: str | None = declared(None, "i/n", "Run only part i of n, counted from 0.")
    results: Path = declared(DEFAULT_RESULTS, "DIR", "The folder of stored trials.")
    data_dir: Path | None = declared(None, "DIR", "Look for datasets here first.")
    no_mlflow: bool = declared(False, "", "Do not log to MLflow.")
    dry_run: bool = declared(False, "", "Show the plan and how long it would take, and stop.")
    reference: bool = declared(False, "", "Use precomputed trials where they match.")
    keep: Annotated[tuple[Kept, ...], BeforeValidator(as_names)] = declared(
        (), "scores,weights", "Store these too, for the selected epoch."
    )
    force: bool = declared(False, "", "Train finished trials again.")
    debug: bool = declared(False, "", "Train in this process, so that breakpoint() works.")
    timeout: float | None = declared(
        None, "SECONDS", "Fail a trial that makes no progress for this long.", gt=0
    )

    @property
    def named(self) -> list[object]:
        return [*super().named, *self.add, *self.datasets]


class TuneOptions(RunOptions):
    seeds: Any = declared(1, "N|LIST", "A count, which starts at seed 100, or a list.")
    trials: int = declared(20, "N", "Trials in each study.", ge=1)
    reference: bool = declared(False, "", "Run as many trials as the baselines were tuned with.")
    together: bool = declared(False, "", "One study for each method, scored on all the datasets.")
    length: float = declared(1, "SHARE", "Shorten each trial to this share.", gt=0, le=1)
    range: Assignments = declared(
        {},
        "[METHOD.]NAME=VALUES",
        "Search a setting in LOW:HIGH, LOW:HIGH:log or a list A,B,C. Repeatable.",
    )
    prune: bool = declared(False, "", "Stop trials that trail the median.")
    select: Literal["val", "val_threshold", "proxy", "proxy_auc"] | None = declared(
        None, "", "How the epoch is chosen and scored. By default, as in `bench report`."
    )
    out: Path | None = declared(
        None, "DIR", "Where to write settings and plots. By default, RESULTS/tuning."
    )

"""A study's history and the importance of its settings."""

import warnings
from pathlib import Path

import numpy as np
import optuna
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from optuna.trial import TrialState

from bench.core.plotting import COLOURS, COLUMN_INCHES, paper_style, render
from bench.tune.study import Study


def write_plots(study: Study, out: Path) -> None:
    with paper_style():
        for kind, draw in (("history", _history), ("importance", _importance)):
            for suffix, content in render(draw(study)).files.items():
                (out / f"{study.name}-{kind}.{suffix}").write_bytes(content)


def _history(study: Study) -> Figure:
    figure = Figure((COLUMN_INCHES, 2.3), layout="constrained")
    axes = figure.subplots()
    for state, marker, colour in ((TrialState.COMPLETE, "o", 0), (TrialState.PRUNED, "x", 4)):
        trials = study.stored.get_trials(states=[state])
        numbers, values = [t.number for t in trials], [100 * (t.value or 0) for t in trials]
        if trials:
            axes.plot(numbers, values, marker, color=COLOURS[colour], label=state.name.title())
        if trials and state == TrialState.COMPLETE:
            best = np.maximum.accumulate(values)
            axes.step(numbers, best, where="post", color=COLOURS[1], label="Best so far", zorder=1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(
        xlabel="Trial (0 is the starting point)",
        ylabel=f"{study.objective} (%)",
        title=_title(study),
    )
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _importance(study: Study) -> Figure:
    figure = Figure((COLUMN_INCHES, 1 + 0.25 * len(study.space)), layout="constrained")
    axes = figure.subplots()
    complete = study.stored.get_trials(states=[TrialState.COMPLETE])
    if len({trial.value for trial in complete}) < 2:
        axes.text(0.5, 0.5, "No two trials differ in score.", ha="center")
        axes.set_yticks([])
    else:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            evaluator = optuna.importance.PedAnovaImportanceEvaluator()
            shares = optuna.importance.get_param_importances(study.stored, evaluator=evaluator)
        axes.barh(list(shares)[::-1], list(shares.values())[::-1], 0.6, color=COLOURS[0])
    label = f"Importance (PED-ANOVA, {len(complete)} trials)"
    axes.set(xlabel=label, xlim=(0, 1), title=_title(study))
    return figure


def _title(study: Study) -> str:
    metadata = study.first_jobs[0].trial.metadata
    datasets = dict.fromkeys(job.trial.metadata.dataset_title for job in study.first_jobs)
    return f"{metadata.title} on {', '.join(datasets)}"

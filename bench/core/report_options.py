"""The options of a report."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from bench.core.options import DEFAULT_RESULTS, Names, Options, Rule, as_names, declared


def _name_of(given: Any) -> str:
    """Return the name of a method or dataset, which Python may give as a class or a path."""
    return str(getattr(given, "name", given) if isinstance(given, type) else given)


Selection = Annotated[tuple[str, ...], BeforeValidator(lambda v: tuple(map(_name_of, as_names(v))))]


class ReportOptions(Options):
    results: Path = declared(DEFAULT_RESULTS, "DIR", "The folder of stored trials.")
    out: Path = declared(Path("reports/latest"), "DIR", "The folder to write the report to.")
    select: Rule | None = declared(
        None, "", "How the epoch is chosen. By default, as suits the experiment or the data."
    )
    metric: Names = declared(
        (), "LIST", "The metrics to show, as in accuracy,auc,threshold_accuracy."
    )
    methods: Selection = declared((), "LIST", "Show only these methods or groups.")
    datasets: Selection = declared((), "LIST", "Show only these datasets.")
    case: Names = declared((), "LIST", "Show only these named cases, such as headline.")
    against: Annotated[str, BeforeValidator(_name_of)] = declared(
        "", "METHOD", "Test every other method against this one."
    )
    reference: bool = declared(False, "", "Add the baselines' precomputed trials.")
    curves: bool = declared(False, "", "Overlay the methods' learning curves for each dataset.")
    full: bool = declared(False, "", "Also write the tests, costs, published figures and curves.")

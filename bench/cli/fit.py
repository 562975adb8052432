"""`bench fit` and `bench predict`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from bench.cli.options import IdColumn, LabelColumn, Overrides, Plugins

log = logging.getLogger(__name__)

Data = Annotated[Path, Argument(help="A CSV, TSV, xlsx, Parquet or npz file, or an image folder.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")]
Decimal = Annotated[Literal[".", ","] | None, Option(help="The decimal mark, where it is unclear.")]
Dates = Annotated[Literal["dmy", "mdy"] | None, Option(help="The order in 01/02/2024.")]


def fit(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="For the scores, the report and the model.")],
    label: LabelColumn = None,
    id: IdColumn = None,
    positive: Annotated[str, Option(metavar="LIST", help="Labels that mean positive.")] = "",
    unlabeled: Annotated[str, Option(metavar="LIST", help="Labels that mean unknown.")] = "",
    negative: Annotated[str, Option(metavar="LIST", help="Labels of known negatives.")] = "",
    ignore: Annotated[str, Option(metavar="LIST", help="Columns to leave out.")] = "",
    categorical: Annotated[str, Option(metavar="LIST", help="Columns that hold codes.")] = "",
    numeric: Annotated[str, Option(metavar="LIST", help="Columns that hold numbers.")] = "",
    text: Annotated[str, Option(metavar="LIST", help="Columns that hold free text.")] = "",
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="The customer or patient, if one has many rows.")
    ] = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
    methods: Annotated[str, Option(metavar="LIST", help="Methods or groups to compare.")] = "fit",
    prior: Annotated[str, Option(metavar="SOURCE", help="An estimator or a number.")] = "auto",
    time_budget: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="Drop the methods not done by then.")
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="A network, or an image encoder: dinov2-small.")
    ] = None,
    text_encoder: Annotated[
        str | None, Option(metavar="NAME", help="A sentence encoder for text columns: minilm.")
    ] = None,
    budget: Annotated[
        Literal["smoke", "short", "paper"], Option(help="Training length.")
    ] = "short",
    set: Overrides = None,
    plugin: Plugins = None,
    folds: Annotated[int, Option(min=2, max=20, metavar="N", help="Of the cross-validation.")] = 5,
    seed: Annotated[int, Option(min=0, max=2**31, metavar="N", help="Of all random draws.")] = 0,
    device: Annotated[str, Option(metavar="NAME", help="cpu, mps or cuda:0.")] = "cpu",
) -> None:
    """From positives and unknowns to a prior, a chosen method and a score per row."""
    import numpy as np

    from bench.encoders import is_encoder
    from bench.fit.contest import Request, run_contest
    from bench.fit.outputs import FILES, check_targets, write_fit
    from bench.fit.summary import summarise
    from bench.inputs.examples import read_examples
    from bench.inputs.labels import NEGATIVE, POSITIVE
    from bench.inputs.options import Reading
    from bench.prior import prior_source
    from bench.registry import Registry
    from bench.runner.devices import slot_devices
    from bench.runner.grid import parse_assignment, parse_names

    registry = Registry.with_files(plugin)
    request = Request(
        methods=[kind.name for kind in registry.expand(parse_names(methods))],
        prior=prior_source(prior, ()),
        backbone=backbone,
        set=dict(parse_assignment(text, "--set") for text in set or ()),
        budget=budget,
        folds=folds,
        seed=seed,
        seconds=time_budget,
        device=slot_devices(device, 1)[0],
    )
    check_targets([out / name for name in FILES], [data])

    def listed(text: str) -> tuple[str, ...]:
        return parse_names(text) if text else ()

    reading = Reading(
        label=label,
        id=id,
        positive=listed(positive),
        unlabeled=listed(unlabeled),
        negative=listed(negative),
        ignore=listed(ignore),
        categorical=listed(categorical),
        numeric=listed(numeric),
        text=listed(text),
        group=group,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
        text_encoder=text_encoder,
    )
    examples = read_examples(
        data, reading, backbone if is_encoder(backbone or "") else None, request.device
    )
    print(*examples.notes, sep="\n", flush=True)
    for warning in examples.warnings:
        log.warning(warning)

    used = examples.labels != NEGATIVE
    labeled, scores = examples.labels[used] == POSITIVE, np.zeros(len(used))
    outcome = run_contest(
        examples.x if used.all() else examples.x[used],
        labeled,
        request,
        registry,
        [key[used] for key in examples.keys],
    )
    scores[used] = outcome.probabilities
    summary = summarise(outcome, labeled, int((~used).sum()), examples.notes, examples.warnings)
    write_fit(out, examples, scores, outcome.model, summary)
    for warning in summary.warnings[len(examples.warnings) :]:
        log.warning(warning)
    print("", *summary.sentences(), f"Wrote {', '.join(FILES)} to {out}.", sep="\n")


def predict(
    model: Annotated[Path, Argument(metavar="DIR", help="The --out folder of `bench fit`.")],
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")] = Path(
        "scores.csv"
    ),
    id: IdColumn = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
    plugin: Plugins = None,
) -> None:
    """Score new rows with a fitted model."""
    from bench.fit.model import load_model
    from bench.fit.outputs import FILES, check_targets, write_scores
    from bench.inputs.examples import new_examples
    from bench.inputs.options import Reading
    from bench.registry import Registry

    check_targets([out], [data, *(model / name for name in FILES)])
    fitted, saved = load_model(model, Registry.with_files(plugin))
    reading = Reading(id=id, sheet=sheet, decimal=decimal, dates=dates)
    chunks = new_examples(data, saved.features, saved.id_column, reading)
    rows = write_scores(out, ((ids, fitted.probabilities(x)) for ids, x in chunks))
    print(f"Scored {rows:,} rows with {saved.recipe.method}. Wrote {out}.")

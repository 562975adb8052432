"""`bench fit`, `bench audit` and `bench predict`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bench.cli.options import Plugins, with_options
from bench.core.errors import BenchError
from bench.core.fit_options import FitOptions
from bench.core.reading_options import Parsing

log = logging.getLogger(__name__)
Data = Annotated[Path, Argument(help="A table in any usual format, or a folder of images.")]
Fitted = Annotated[Path, Argument(metavar="DIR", help="The --out folder of `bench fit`.")]


@with_options(FitOptions)
def fit(
    given: dict[str, Any],
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="For the scores, the report and the model.")],
) -> None:
    """From positives and unknowns to a ranking, and a prior where the data supports one."""
    from bench.backbones.encoders import is_encoder
    from bench.fit.fitting import fit_examples
    from bench.fit.model_files import model_files
    from bench.fit.outputs import REPORT, ROWS, SCORES, check_folder, rows_file, write_folder
    from bench.fit.sentences import sentences
    from bench.fit.summary import conclude
    from bench.runner.devices import usable_devices
    from bench.userdata.examples import read_examples

    options = FitOptions.of(**given)
    usable_devices([options.device])
    check_folder(out, [data, options.positives or data], refitting=True)
    encoder = options.backbone_name if is_encoder(options.backbone_name) else None
    examples = read_examples(data, options, encoder, options.device)
    print(*examples.notes, sep="\n", flush=True)
    for warning in examples.warnings:
        log.warning(warning)
    fitted = fit_examples(examples, options)
    found, id_column = (
        conclude(fitted.findings),
        None if examples.ids is None else str(examples.ids.name),
    )
    files = model_files(fitted.model, found.decision, examples.features, id_column)
    write_folder(out, fitted.findings, found, files | {ROWS: rows_file(fitted.findings)})
    for warning in found.summary.warnings[len(examples.warnings) :]:
        log.warning(warning)
    print(
        "", *sentences(found.summary), f"Wrote {SCORES}, {REPORT} and the model to {out}.", sep="\n"
    )


def audit(
    folder: Fitted,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Draw rows into this CSV or xlsx sheet.")
    ] = None,
    rows: Annotated[int, Option(metavar="N", min=1, help="How many to draw.")] = 200,
    answers: Annotated[
        Path | None, Option(metavar="FILE", help="Take the answers of this sheet.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="If it is not Unicode.")] = None,
) -> None:
    """Check a random sample of the unlabeled rows, for a prior that assumes nothing."""
    from bench.core.files import is_stream
    from bench.fit.auditing import draw_to_file, take_answers
    from bench.fit.sentences import sentences

    if not (out or answers):
        raise BenchError("Give --out FILE to draw rows, and then --answers FILE.")
    if answers:
        summary = take_answers(folder, answers, Parsing.of(sheet=sheet, encoding=encoding))
        print(
            *sentences(summary),
            f"Rewrote the scores, the report and the model in {folder}.",
            sep="\n",
        )
    if out:
        (log.info if is_stream(out) else print)(
            f"Drew {draw_to_file(folder, out, rows):,} rows into {out}. From the top down, write "
            "yes in `answer` where a "
            f"row is positive and no where it is not. Then run: bench audit {folder} --answers "
            f"{out}"
        )


@with_options(Parsing)
def predict(
    given: dict[str, Any],
    model: Fitted,
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="A CSV file, or -.")] = Path("scores.csv"),
    missed_label: Annotated[
        bool, Option("--missed-label", help="The rows could have been labeled, and were not.")
    ] = False,
    plugin: Plugins = None,
) -> None:
    """Score new rows with a fitted model."""
    from bench.catalog.registry import Registry
    from bench.core.files import is_stream
    from bench.fit.model_files import load_model
    from bench.fit.outputs import SCORES, check_target, write_scores
    from bench.userdata.new_rows import new_rows

    check_target(out, SCORES, [data, model / SCORES])
    fitted, saved = load_model(model, Registry.of(plugin))
    chunks = new_rows(data, saved.features, saved.id_column, Parsing.of(**given))
    scores = ((ids, fitted.scores(inputs)) for ids, inputs in chunks)
    rows = write_scores(out, scores, saved.decision.verdict(missed_label))
    say, status = log.info if is_stream(out) else print, saved.decision.prior_status
    whose = "rows that missed their label" if missed_label else "new rows of the population"
    chances = (
        "there are no probabilities" if status == "unknown" else f"probabilities are for {whose}"
    )
    say(f"Scored {rows:,} rows. The prior is {status}, and {chances}. Wrote {out}.")

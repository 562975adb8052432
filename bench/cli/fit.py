"""`bench fit`, `bench audit` and `bench predict`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bench.cli.options import Plugins, with_options
from bench.core.errors import BenchError
from bench.core.fit_options import CUT_HELP, Cut, FitOptions
from bench.core.reading_options import Parsing

log = logging.getLogger(__name__)
Data = Annotated[Path, Argument(help="A table in any usual format, or a folder of images.")]
Fitted = Annotated[Path, Argument(metavar="DIR", help="The --out folder of `bench fit`.")]
CutRule = Annotated[str | None, Option(metavar="RULE", help=CUT_HELP)]


@with_options(FitOptions)
def fit(
    given: dict[str, Any],
    data: Data,
    out: Annotated[
        Path,
        Option(metavar="DIR", help="The folder to write the scores, the report and the model to."),
    ],
) -> None:
    """Find the likely positives among your unlabeled rows."""
    from bench.fit.conclusions.sentences import sentences
    from bench.fit.files.audit_records import ROWS, earlier_audit
    from bench.fit.files.folder import finish_interrupted
    from bench.fit.files.new_fit import save_fit
    from bench.fit.files.outputs import REPORT, SCORES, check_folder
    from bench.fit.files.saved_model import earlier_choices
    from bench.fit.train.fitting import fit_examples
    from bench.runner.execute.devices import usable_devices
    from bench.userdata.examples import read_examples

    options = FitOptions.of(**given)
    usable_devices([options.device])
    finish_interrupted(out)
    check_folder(out, [data, options.positives or data])
    examples = read_examples(
        data, options, options.backbone_name, options.device, earlier_choices(out)
    )
    print(*examples.notes, sep="\n", flush=True)
    for warning in examples.warnings:
        log.warning(warning)
    # An audit that does not fit these rows is refused before the training.
    has_answers = bool(earlier_audit(out, examples).answers)
    fitted = fit_examples(examples, options, has_answers)
    summary = save_fit(out, fitted, examples, Cut.of(options.cut))
    for warning in summary.warnings[len(examples.warnings) :]:
        log.warning(warning)
    print("", *sentences(summary), f"Wrote {SCORES}, {REPORT} and the model to {out}.", sep="\n")
    if examples.cells is not None and examples.cells.size:
        print(f"The folder also holds a copy of your rows, in {ROWS}, which audits need.")


@with_options(Parsing, only=("sheet", "encoding"))
def audit(
    given: dict[str, Any],
    folder: Fitted,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Draw rows into this CSV or xlsx sheet.")
    ] = None,
    rows: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="How many rows to draw. The default is 200, or after a new fit enough to cover "
            "the new rows.",
        ),
    ] = None,
    answers: Annotated[
        Path | None, Option(metavar="FILE", help="Read the answers from this filled sheet.")
    ] = None,
    cut: CutRule = None,
) -> None:
    """Measure the prior by checking a sample. This also gives the precision and recall."""
    from bench.core.files import is_stream
    from bench.fit.audit.in_folder import audit_folder
    from bench.fit.conclusions.sentences import sentences

    if not (out or answers or cut):
        raise BenchError("Give --out FILE to draw rows, and then --answers FILE.")
    outcome = audit_folder(folder, answers, Parsing.of(**given), Cut.of(cut), out, rows)
    lines = outcome.remarks
    if outcome.summary:
        for warning in outcome.summary.warnings:
            log.warning(warning)
        lines += sentences(outcome.summary)
        lines.append(f"Rewrote the scores, the report and the model in {folder}.")
    if outcome.drawn:
        lines.append(
            f"Drew {outcome.drawn:,} rows into {out}. From the top down, write yes in `answer` "
            "where a row is positive and no where it is not. Then run: "
            f"bench audit {folder} --answers {out}"
        )
    (log.info if out and is_stream(out) else print)("\n".join(lines))


@with_options(Parsing)
def predict(
    given: dict[str, Any],
    model: Fitted,
    data: Data,
    out: Annotated[
        Path, Option(metavar="FILE", help="The CSV file to write, or - for standard output.")
    ] = Path("scores.csv"),
    cut: CutRule = None,
    missed_label: Annotated[
        bool, Option("--missed-label", help="The rows could have been labeled, and were not.")
    ] = False,
    plugin: Plugins = None,
) -> None:
    """Score new rows with a fitted model."""
    from bench.core.files import is_stream
    from bench.fit.score_file import predict_file
    from bench.plugins.registry import Registry

    parsing, registry = Parsing.of(**given), Registry.of(plugin)
    scored = predict_file(model, data, out, parsing, registry, Cut.of(cut), missed_label)
    whose = "rows that missed their label" if missed_label else "new rows of the population"
    chances = {
        "unknown": "there are no probabilities",
        "supported": f"probabilities are for {whose}, if the labeled positives are typical",
    }.get(scored.prior_status, f"probabilities are for {whose}")
    rule = f", by the cut {scored.cut}" if scored.cut else ""
    (log.info if is_stream(out) else print)(
        f"Scored {scored.rows:,} rows. The prior is {scored.prior_status}, and {chances}. "
        f"Predicted positive: {scored.flagged:,}{rule}. "
        f"Wrote {' and '.join(map(str, scored.files))}."
    )

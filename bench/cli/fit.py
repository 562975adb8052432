"""`bench fit` and `bench predict`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bench.cli.options import Plugins, with_options
from bench.core.options import FitOptions, Parsing

log = logging.getLogger(__name__)
Data = Annotated[Path, Argument(help="A table in any usual format, or a folder of images.")]


@with_options(FitOptions)
def fit(
    given: dict[str, Any],
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="For the scores, the report and the model.")],
) -> None:
    """From positives and unknowns to a prior, a chosen method and a score per row."""
    from bench.backbones.encoders import is_encoder
    from bench.fit.outputs import SIGNATURES, check_target, write_fit
    from bench.fit.selection import fit_examples
    from bench.fit.summary import summarise
    from bench.runner.devices import slot_devices
    from bench.userdata.examples import read_examples

    options = FitOptions.of(**given)
    slot_devices([options.device], 1)
    for name in SIGNATURES:
        check_target(out / name, name, [data])
    encoder = options.backbone if is_encoder(options.backbone or "") else None
    examples = read_examples(data, options, encoder, options.device)
    print(*examples.notes, sep="\n", flush=True)
    for warning in examples.warnings:
        log.warning(warning)
    fitted = fit_examples(examples, options)
    summary = summarise(fitted, examples)
    write_fit(out, examples, fitted, summary)
    for warning in summary.warnings[len(examples.warnings) :]:
        log.warning(warning)
    print("", *summary.sentences(), f"Wrote {', '.join(SIGNATURES)} to {out}.", sep="\n")


@with_options(Parsing)
def predict(
    given: dict[str, Any],
    model: Annotated[Path, Argument(metavar="DIR", help="The --out folder of `bench fit`.")],
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="A CSV file, or -.")] = Path("scores.csv"),
    plugin: Plugins = None,
) -> None:
    """Score new rows with a fitted model."""
    from bench.catalog.registry import Registry
    from bench.core.files import is_stream
    from bench.fit.model import load_model
    from bench.fit.outputs import SCORES, check_target, write_scores
    from bench.userdata.new_rows import new_rows

    check_target(out, SCORES, [data, model / SCORES])
    fitted, saved = load_model(model, Registry.of(plugin))
    chunks = new_rows(data, saved.features, saved.id_column, Parsing.of(**given))
    rows = write_scores(out, ((ids, fitted.probabilities(x)) for ids, x in chunks))
    say = log.info if is_stream(out) else print
    say(f"Scored {rows:,} rows with {saved.spec.method}. Wrote {out}.")

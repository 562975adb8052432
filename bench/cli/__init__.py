"""The `bench` command. Commands import what they need when called, so that --help is instant."""

import gc
import logging
import sys

import typer

from bench.cli import data, fit, listing, prior, report, run, status, tune
from bench.errors import BenchError, StorageError

app = typer.Typer(
    help="Benchmark positive-unlabeled learning methods.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run.run)
app.command()(report.report)
app.command()(tune.tune)
app.command()(run.sweep)
app.command()(fit.fit)
app.command()(fit.predict)
app.command()(prior.prior)
app.command("list")(listing.list_names)
app.command()(status.status)
app.add_typer(data.app, name="data")


class _Messages(logging.Handler):
    """Looks standard error up for each line, because the live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def main() -> None:
    # A large store is many small objects with no cycles, which the collector would scan in vain.
    gc.set_threshold(100_000)
    log = logging.getLogger("bench")
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="bench")
    except BenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, StorageError) else 2)
    except KeyboardInterrupt:
        sys.exit(130)

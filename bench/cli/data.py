"""`bench data`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Typer

from bench.cli.options import DataDir

if TYPE_CHECKING:
    from bench.data.copies import CachedDataset

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def show(context: Context, data_dir: DataDir = None) -> None:
    """Show which datasets are present; fetch or import others."""
    if context.invoked_subcommand:
        return
    from tabulate import tabulate

    from bench.core.files import cache_dir
    from bench.data.copies import CachedDataset, locate
    from bench.data.sources import SOURCES

    rows = []
    for name, source in SOURCES.items():
        found = None if source.bundled else locate(source, data_dir)
        if source.bundled:
            rows.append([name, "present", f"comes with {source.home}"])
        elif found:
            where = (
                f"imported from {found.origin}"
                if isinstance(found, CachedDataset)
                else found.folder
            )
            rows.append([name, "present", str(where)])
        elif source.downloads:
            rows.append([name, "absent", f"bench data fetch {name}"])
        else:
            rows.append([name, "absent", f"get {source.home}\nthen: bench data import {name} PATH"])
    print(tabulate(rows, ["source", "state", "where, or how to get it"]))
    print(f"\nCache: {cache_dir()}")


@app.command()
def fetch(sources: Annotated[list[str], Argument()], data_dir: DataDir = None) -> None:
    """Download, verify and decode sources, unless a copy is at hand."""
    from bench.data.copies import obtain
    from bench.data.tasks import TASKS, get_source

    for source in [get_source(TASKS[name].source if name in TASKS else name) for name in sources]:
        _describe(source.name, obtain(source, data_dir))


@app.command("import")
def import_local(source: str, path: Path) -> None:
    """Decode a local folder, file or archive into the cache."""
    from bench.data.copies import import_copy
    from bench.data.tasks import get_source

    _describe(source, import_copy(get_source(source), path))


def _describe(name: str, copy: "CachedDataset") -> None:
    from bench.data.decoded import open_decoded

    data = open_decoded(copy.hash)
    print(
        f"{name}: {len(data.train_x):,} training and {len(data.test_x):,} test rows of "
        f"{'×'.join(map(str, data.row_shape))}, content hash {copy.hash}."
    )
    if copy.caveat:
        print(f"Not the official dataset: {copy.caveat}.")

"""`bench list`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from bench.cli.options import with_options
from bench.core.errors import BenchError
from bench.core.run_options import RunOptions

if TYPE_CHECKING:
    from bench.api import Method
    from bench.plugins.registry import Registry


OF_A_TRIAL = "datasets recipe without budget backbone protocol set settings untuned plugin data_dir"


@with_options(RunOptions, only=OF_A_TRIAL.split())
def list_names(
    given: dict[str, Any],
    method: Annotated[str | None, Argument(help="Show this method's settings.")] = None,
) -> None:
    """List the methods, datasets, backbones and experiments, or one method's settings.

    With a method and --datasets, it shows a trial's settings and where each one comes from.
    """
    from tabulate import tabulate

    from bench.backbones import BACKBONES
    from bench.datasets.tasks import named_tasks
    from bench.plugins.registry import Registry, title_of
    from bench.runner.plan.experiment import load_experiment, shipped_experiments
    from bench.settings.presets import resolve

    options = RunOptions.of(**given, methods=method or ())
    registry = Registry.of(options.plugin)
    if given.keys() - {"plugin"}:
        if not (method and options.datasets):
            raise BenchError("To see a trial's settings, name a method and give --datasets.")
        _print_layers(options, registry)
        return
    if method:
        _print_settings(registry[method])
        return

    def needs(kind: "type[Method]") -> list[str]:
        return sorted(kind.needs_for(resolve(kind, "short", ())))

    methods = [
        [name, title_of(kind), ", ".join(registry.groups_of(name)), ", ".join(needs(kind))]
        for name, kind in registry.methods.items()
    ]
    tasks = [
        [
            task.name,
            f"{task.source}:{'+'.join(map(str, task.positive))}",
            registry.datasets[task.source].backbone,
        ]
        for task in named_tasks(registry.datasets).values()
    ]
    tasks += [
        [name, "+".join(map(str, kind.positive)), kind.backbone]
        for name, kind in registry.datasets.items()
        if len(kind.positive) and name not in named_tasks(registry.datasets)
    ]
    experiments = [[name, load_experiment(name).view.title] for name in shipped_experiments()]
    print(tabulate(methods, ["method", "title", "groups", "needs"]), end="\n\n")
    print(tabulate(tasks, ["dataset", "positive classes", "backbone"]), end="\n\n")
    print(tabulate(experiments, ["experiment", "title"]), end="\n\n")
    print("backbones:", ", ".join([*BACKBONES, *registry.networks]))


def _print_settings(method: "type[Method]") -> None:
    from tabulate import tabulate

    from bench.api import Range
    from bench.api.method import settings_class
    from bench.settings import presets
    from bench.settings.fields import offered, search_space

    kind = settings_class(method)
    ranges = {
        name: f"{s.low:g} to {s.high:g}" if isinstance(s, Range) else ", ".join(map(str, s))
        for name, s in search_space(kind).items()
    }
    short, paper = presets.resolve(method, "short", ()), presets.resolve(method, "paper", ())
    rows = [
        [name, getattr(short, name), getattr(paper, name), ranges.get(name), field.description]
        for name, field in offered(kind).items()
    ]
    print(tabulate(rows, ["setting", "short", "paper", "tuned over", "meaning"]))
    print("\nPresets adjust these. Add --datasets, and --recipe if any, to see a trial's values.")


def _print_layers(options: RunOptions, registry: "Registry") -> None:
    from tabulate import tabulate

    from bench.runner.plan.grid import make_grid
    from bench.runner.plan.planner import Planner
    from bench.runner.plan.settings_checks import check_settings
    from bench.settings.fields import offered

    planner = Planner(registry, options.data_dir)
    grid = make_grid(options).model_copy(update={"seeds": (0,)})
    jobs = planner.jobs(grid)
    check_settings(jobs, grid, planner, options.settings)
    for job in jobs:
        spec, layers, rows = job.trial.spec, planner.layers[job.id], []
        settings = layers.settings
        for name in offered(type(settings)):
            value, sources = getattr(settings, name), layers.setting(name)
            others = (each for each in sources[:-1] if each.values[name] != value)
            replaced = "; ".join(f"{each.values[name]} from {each.name}" for each in others)
            rows.append([name, value, sources[-1].name if sources else "default", replaced])
        print(f"{spec.method} on {spec.dataset}, with {spec.backbone} and the {spec.recipe} recipe")
        print(tabulate(rows, ["setting", "value", "from", "in place of"]), end="\n\n")

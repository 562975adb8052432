"""Finding methods, backbones and datasets: the built-in ones, entry points and plugins."""

import functools
import importlib
import importlib.metadata
import pkgutil
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bench.api import Dataset, Method, Network
from bench.backbones import BACKBONES
from bench.core.errors import BenchError, unknown
from bench.datasets.builtin import DATASETS
from bench.datasets.tasks import TASKS
from bench.plugins.data_files import Stored, with_data
from bench.plugins.plugin import Plugin, load_together

ENTRY_POINT_GROUPS = ("pu_baselines.methods", "pu_baselines.backbones", "pu_baselines.datasets")
GROUPS = ("all", "ablation", "extra", "recent", "fit", "fit_images")


class Registry:
    def __init__(self, plugins: Sequence[Plugin] = (), installed: bool = True) -> None:
        """Load the plugins. A worker leaves out the `installed` ones: its job has all it needs."""
        self.plugin_of: dict[Any, Plugin] = {}
        self.methods: dict[str, type[Method]] = {kind.name: kind for kind in _built_in()}
        self.networks: dict[str, type[Network]] = {}
        self.datasets: dict[str, type[Dataset]] = dict(DATASETS)
        others = [Plugin.installed(name) for name in _entry_point_modules()] if installed else []
        classes = load_together(dict.fromkeys([*others, *plugins]))
        for plugin in dict.fromkeys(plugins):
            if not (kinds := _named(classes[plugin])):
                raise BenchError(
                    f"{plugin.label} defines no subclass of Method, Network or Dataset with its "
                    "own `name`."
                )
            for kind in kinds:
                self._add(kind, plugin)
        given = {(k.__qualname__, k.name) for plugin in plugins for k in _named(classes[plugin])}
        for plugin in others:
            for kind in _named(classes[plugin]):
                if (kind.__qualname__, kind.name) not in given:
                    self._add(kind, plugin)
        self.methods = dict(sorted(self.methods.items(), key=lambda item: (item[1].order, item[0])))

    @classmethod
    def of(
        cls,
        files: Iterable[Path] | None,
        wanted: Iterable[object] = (),
        trials: Iterable[Stored] = (),
    ) -> "Registry":
        """Return a registry with the plugin `files`, and with the classes among `wanted`.

        A plugin gets a new hash if a file has changed that it read in one of the stored `trials`.
        """
        plugins = []
        for kind in (kind for kind in wanted if isinstance(kind, type)):
            if not _named([kind]):
                raise BenchError(
                    f"{kind.__name__} is no subclass of Method, Network or Dataset with its own "
                    "`name`."
                )
            if kind not in _built_in():
                plugins.append(Plugin.of_class(kind))
        registry = cls([*(Plugin.read(path) for path in files or ()), *plugins])
        registry._follow_data(trials)
        return registry

    def _follow_data(self, trials: Iterable[Stored]) -> None:
        # A dataset's files need no following, since its content is hashed.
        trained = {k: p for k, p in self.plugin_of.items() if not issubclass(k, Dataset)}
        stored = list(trials) if trained else []
        current = {plugin: with_data(plugin, stored) for plugin in dict.fromkeys(trained.values())}
        self.plugin_of |= {kind: current[plugin] for kind, plugin in trained.items()}

    def backbone(self, name: str) -> str | type[Network]:
        """Return a built-in backbone's name or a plugin's class, as `build_backbone` takes it."""
        if name not in BACKBONES and name not in self.networks:
            raise unknown("backbone", name, [*BACKBONES, *self.networks])
        return self.networks.get(name, name)

    def code_hash(self, *kinds: object) -> str:
        """Return the joined hashes of the plugins that define these classes."""
        return "".join(self.plugin_of[kind].code_hash for kind in kinds if kind in self.plugin_of)

    def _add(self, kind: Any, plugin: Plugin) -> None:
        name = kind.name
        found: Any
        if issubclass(kind, Method):
            what, found, taken, signs = "method", self.methods, [*GROUPS], ",.="
        elif issubclass(kind, Network):
            what, found, taken, signs = "backbone", self.networks, [*BACKBONES], ",/"
        else:
            what, found, taken, signs = "dataset", self.datasets, [*TASKS, "pmlb"], ",./:"
        if not re.fullmatch(rf"(?!\s)[^{signs}\n]+(?<!\s)", name):
            raise BenchError(f"'{name}' cannot name a {what}. Avoid any of {' '.join(signs)}")
        if name in taken or found.setdefault(name, kind) is not kind:
            raise BenchError(
                f"Two {what}s are named '{name}'. Give {kind.__qualname__} another `name`."
            )
        self.plugin_of[kind] = plugin

    def __getitem__(self, name: str) -> type[Method]:
        if name not in self.methods:
            raise unknown("method", name, [*self.methods, *GROUPS])
        return self.methods[name]

    def groups_of(self, name: str) -> list[str]:
        """Return the groups that the class itself names. A subclass joins none by inheritance."""
        return sorted(vars(self.methods[name]).get("groups", ()))

    def expand(self, names: Iterable[str | type]) -> list[type[Method]]:
        """Return the methods behind a list of method and group names, each once."""
        chosen: list[type[Method]] = []
        for name in (n if isinstance(n, str) else vars(n)["name"] for n in names):
            members = [kind for key, kind in self.methods.items() if name in self.groups_of(key)]
            if name in GROUPS and not members:
                raise BenchError(f"The group '{name}' has no methods. See `bench list`.")
            chosen += members or [self[name]]
        return list(dict.fromkeys(chosen))


def title_of(method: type[Method]) -> str:
    """Return a method's own title, or its name: a subclass must not pass for its parent."""
    return str(vars(method).get("title") or method.name)


def _named(classes: Iterable[type]) -> list[Any]:
    return [k for k in classes if issubclass(k, Method | Network | Dataset) and "name" in vars(k)]


@functools.cache
def _built_in() -> list[type[Method]]:
    package, found = importlib.import_module("bench.methods"), []
    for file in pkgutil.iter_modules(package.__path__):
        module = importlib.import_module(f"{package.__name__}.{file.name}")
        classes = (value for value in vars(module).values() if isinstance(value, type))
        found += _named(kind for kind in classes if kind.__module__ == module.__name__)
    if len({kind.name for kind in found}) < len(found):
        raise BenchError("Two of the built-in methods have one name. Rename the new one.")
    return found


@functools.cache
def _entry_point_modules() -> list[str]:
    entries = importlib.metadata.entry_points()
    return sorted({e.module for group in ENTRY_POINT_GROUPS for e in entries.select(group=group)})

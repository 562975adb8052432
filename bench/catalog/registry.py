"""Finding methods: the built-in ones, entry points and plugin files."""

import functools
import hashlib
import importlib
import importlib.metadata
import pkgutil
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import cloudpickle

from bench.api import Method
from bench.catalog.presets import settings_class
from bench.core.errors import BenchError, unknown

ENTRY_POINT_GROUP = "pu_baselines.methods"
GROUPS = ("all", "ablation", "extra", "fit")


@dataclass(frozen=True)
class Plugin:
    """A file's text, or a pickled class. Workers run this copy, which no later edit reaches."""

    path: str
    source: bytes
    pickled: bool = False

    @classmethod
    def of_class(cls, method: type[Method]) -> "Plugin":
        """By value, since a worker cannot import a script or a notebook."""
        module = sys.modules[method.__module__]
        cloudpickle.register_pickle_by_value(module)
        try:
            source = cloudpickle.dumps((method, settings_class(method)))
        finally:
            cloudpickle.unregister_pickle_by_value(module)
        return cls(method.__qualname__, source, pickled=True)

    @classmethod
    def read(cls, path: Path) -> "Plugin":
        try:
            return cls(str(path.absolute()), path.read_bytes())
        except OSError as error:
            raise BenchError(f"Cannot read the plugin {path}: {error.strerror}.") from error

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.source).hexdigest()[:16]


class Registry:
    def __init__(self, plugins: Sequence[Plugin] = ()) -> None:
        self.plugin_of: dict[str, Plugin] = {}
        found: dict[str, type[Method]] = {}
        for method in _installed():
            _add(found, method)
        for plugin in plugins:
            for method in _load(plugin):
                _add(found, method)
                self.plugin_of[method.name] = plugin
        self.methods = dict(sorted(found.items(), key=lambda item: (item[1].order, item[0])))

    @classmethod
    def of(cls, files: Iterable[Path] | None, methods: Iterable[str | type] = ()) -> "Registry":
        """With the plugin files, and with those of `methods` that are classes."""
        plugins = [Plugin.read(path) for path in files or ()]
        for kind in (kind for kind in methods if isinstance(kind, type)):
            if not (issubclass(kind, Method) and "name" in vars(kind)):
                raise BenchError(f"{kind.__name__} is no subclass of Method with its own `name`.")
            if kind not in _installed():
                plugins.append(Plugin.of_class(kind))
        return cls(plugins)

    def __getitem__(self, name: str) -> type[Method]:
        if name not in self.methods:
            raise unknown("method", name, [*self.methods, *GROUPS])
        return self.methods[name]

    def groups_of(self, name: str) -> list[str]:
        """An outside method that subclasses one of ours must not join `all` by inheritance."""
        method = self.methods[name]
        built_in = method.__module__.startswith("bench.methods.")
        return sorted(method.groups) if built_in or "groups" in vars(method) else []

    def expand(self, names: Iterable[str | type]) -> list[type[Method]]:
        """The methods behind a list of method and group names, each once."""
        chosen: list[type[Method]] = []
        for name in (n if isinstance(n, str) else vars(n)["name"] for n in names):
            members = [kind for key, kind in self.methods.items() if name in self.groups_of(key)]
            if name in GROUPS and not members:
                raise BenchError(f"The group '{name}' has no methods. See `bench list`.")
            chosen += members or [self[name]]
        return list(dict.fromkeys(chosen))


def title_of(method: type[Method]) -> str:
    """A subclass that gives no title must not appear under its parent's."""
    return str(vars(method).get("title") or method.name)


def _add(found: dict[str, type[Method]], method: type[Method]) -> None:
    name = method.name
    if name in GROUPS or not re.fullmatch(r"[^\s,.=]([^,.=\n]*[^\s,.=])?", name):
        raise BenchError(
            f"'{name}' cannot name a method. Avoid commas, full stops, '=' and group names."
        )
    if found.setdefault(name, method) is not method:
        raise BenchError(f"Two methods are named '{name}'. Rename {method.__qualname__}.")


def _defined_in(module: ModuleType) -> Iterator[type[Method]]:
    for value in vars(module).values():
        is_method = isinstance(value, type) and issubclass(value, Method)
        if is_method and "name" in vars(value) and value.__module__ == module.__name__:
            yield value


@functools.cache
def _installed() -> tuple[type[Method], ...]:
    package = importlib.import_module("bench.methods")
    modules = [
        importlib.import_module(f"{package.__name__}.{found.name}")
        for found in pkgutil.iter_modules(package.__path__)
    ]
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        try:
            modules.append(importlib.import_module(entry.module))
        except Exception as error:
            raise BenchError(
                f"The installed plugin {entry.name} failed to load: {error!r}. Fix or uninstall it."
            ) from error
    return tuple(method for module in modules for method in _defined_in(module))


@functools.cache
def _load(plugin: Plugin) -> tuple[type[Method], ...]:
    if plugin.pickled:
        method, settings = cloudpickle.loads(plugin.source)
        method.__annotations__["settings"] = settings  # a name in quotes would mean nothing here
        return (method,)
    module = ModuleType(f"bench_plugin_{plugin.hash}")
    module.__file__ = plugin.path
    sys.modules[module.__name__] = module
    try:
        exec(compile(plugin.source, plugin.path, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == plugin.path]
        raise BenchError(
            f"The plugin {plugin.path}{''.join(lines[-1:])} failed to load: "
            f"{type(error).__name__}: {error}"
        ) from error
    methods = tuple(_defined_in(module))
    if not methods:
        raise BenchError(f"{plugin.path} defines no subclass of bench.api.Method with a `name`.")
    return methods

"""A user's code by value. Workers run this copy, which no later edit reaches."""

import ast
import builtins
import functools
import hashlib
import importlib
import importlib.abc
import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from bench.api import Method
from bench.catalog.code_hash import ClassWalk, hash_of_sources
from bench.catalog.presets import settings_class
from bench.core.errors import BenchError, describe, is_users_file, option


@dataclass(frozen=True)
class Source:
    module: str
    path: str
    text: bytes
    is_package: bool = False


@dataclass(frozen=True)
class Plugin:
    """A file with the user's own modules that it imports, or a pickled class."""

    label: str
    code_hash: str
    sources: tuple[Source, ...] = ()  # the plugin's own comes first
    pickled: bytes = b""

    @classmethod
    def of_class(cls, kind: type) -> "Plugin":
        """A worker cannot import a script or a notebook."""
        parts = (kind, settings_class(kind)) if issubclass(kind, Method) else (kind,)
        walk = ClassWalk(*parts)
        for module in walk.modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cls(kind.__qualname__, walk.hash, pickled=cloudpickle.dumps(parts))
        except (TypeError, pickle.PicklingError) as error:
            raise BenchError(
                f"{kind.__qualname__} cannot be sent to a worker ({error}). Put it in a file, for "
                f"{option('plugin')}."
            ) from error
        finally:
            for module in walk.modules:
                cloudpickle.unregister_pickle_by_value(module)

    @classmethod
    def read(cls, path: Path) -> "Plugin":
        try:
            main = Source("_plugin", str(path.absolute()), path.read_bytes())
        except OSError as error:
            raise BenchError(f"Cannot read the plugin {path}: {error.strerror}.") from error
        if b"sys.path" in main.text:  # its imports can be found only once it has run
            with suppress(BenchError):
                cls._with_imports(main, path.resolve().parent).classes()
        return cls._with_imports(main, path.resolve().parent)

    @classmethod
    def installed(cls, module: str) -> "Plugin":
        top = module.partition(".")[0]
        spec = find_spec(top)
        home = spec and next(iter(spec.submodule_search_locations or [spec.origin or ""]))
        found = list(_sources(module, [str(Path(home).parent)])) if home else []
        if not found or found[-1].module != module:
            raise BenchError(f"The installed plugin {module} is missing. Fix or uninstall it.")
        return cls._with_imports(found[-1], Path(str(home)).parent, found[:-1], only=top)

    @classmethod
    def _with_imports(
        cls, main: Source, folder: Path, parents: Sequence[Source] = (), only: str = ""
    ) -> "Plugin":
        found, waiting = {}, [*parents, main]
        try:
            while waiting:
                if (source := waiting.pop()).module not in found:
                    found[source.module] = source
                    for name in _imports(source):
                        waiting += _sources(name, _homes(name.partition(".")[0], folder, only))
        except (SyntaxError, OSError, ImportError) as error:
            raise BenchError(f"The plugin {main.path} failed to load: {describe(error)}") from error
        return cls(
            main.path, hash_of_sources(s.text for s in found.values()), tuple(found.values())
        )

    @functools.cache  # noqa: B019 - a class must be the same object on every use
    def classes(self) -> tuple[type, ...]:
        """Those that it defines."""
        if self.pickled:
            kind, *settings = cloudpickle.loads(self.pickled)
            if settings:  # a name in quotes would mean nothing here
                kind.__annotations__["settings"] = settings[0]
            return (kind,)
        importer = _Importer(self.sources)
        sys.meta_path.insert(0, importer)
        try:
            module = importlib.import_module(f"{importer.root}.{self.sources[0].module}")
        except (Exception, SystemExit) as error:
            raise BenchError(
                f"The plugin {self.label} failed to load: {describe(error)}"
            ) from error
        members = (value for value in vars(module).values() if isinstance(value, type))
        return tuple(kind for kind in members if kind.__module__ == module.__name__)


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Each plugin's modules live in a package of their own, so two may both have a `utils`."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.root = "bench_plugin_" + hashlib.sha256(repr(sources).encode()).hexdigest()[:16]
        self._sources = {f"{self.root}.{source.module}": source for source in sources}
        self._sources[self.root] = Source("", sources[0].path, b"", is_package=True)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        source = self._sources.get(name)
        return ModuleSpec(name, self, is_package=source.is_package) if source else None

    def exec_module(self, module: ModuleType) -> None:
        source = self._sources[module.__name__]
        vars(module).update(
            __file__=source.path, __builtins__=vars(builtins) | {"__import__": self._import}
        )
        exec(compile(source.text, source.path, "exec"), vars(module))

    def _import(
        self, name: str, scope: Any = None, _: Any = None, names: Any = (), level: int = 0
    ) -> Any:
        top = f"{self.root}.{name.partition('.')[0]}"
        if level or top not in self._sources:
            if not level and _is_users(name.partition(".")[0]):
                raise BenchError(
                    f"A plugin imports {name} from a place that it adds as it runs. Put that on "
                    "PYTHONPATH."
                )
            return __import__(name, scope, None, names, level)
        module = __import__(f"{self.root}.{name}", scope, None, names)
        return module if names else sys.modules[top]


def _imports(source: Source) -> Iterator[str]:
    """Every name that may be a module, also inside functions."""
    package = source.module if source.is_package else source.module.rpartition(".")[0]
    for node in ast.walk(ast.parse(source.text, source.path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            base = (
                resolve_name(relative, f"root.{package}".strip(".")).removeprefix("root")
                if node.level
                else relative
            )
            yield from (f"{base}.{alias.name}".lstrip(".") for alias in node.names)


@functools.cache
def _is_users_on(top: str, path: tuple[str, ...]) -> bool:
    return bool(_homes(top, Path(), only="."))


def _is_users(top: str) -> bool:
    """Such a module, if it is not among a plugin's sources, could be edited unnoticed."""
    return _is_users_on(top, tuple(sys.path))


def _homes(top: str, folder: Path, only: str) -> list[str]:
    """The folder that holds the module `top`, if it is the user's."""
    if top == "bench" or top in sys.stdlib_module_names:
        return []
    beside = PathFinder.find_spec(top, [str(folder)]) if only in ("", top) else None
    if beside and beside.origin:
        return [str(folder)]
    try:
        spec = find_spec(top)
    except ValueError:  # it was made in memory
        return []
    if spec is None or spec.origin is None:
        return [str(folder)] if beside else []
    place = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
    # A library with compiled parts cannot travel as text.
    is_text = spec.origin.endswith(".py") and not (place.is_dir() and any(place.rglob("*.so")))
    return [str(place.parent)] if is_users_file(spec.origin) and is_text else []


def _sources(name: str, homes: list[str]) -> Iterator[Source]:
    """Of a dotted name's packages, and of its module."""
    parts = name.split(".")
    for home in homes:
        for depth in range(1, len(parts) + 1):
            place, module = Path(home, *parts[:depth]), ".".join(parts[:depth])
            if (start := place / "__init__.py").is_file():
                yield Source(module, str(start), start.read_bytes(), is_package=True)
            elif (file := place.with_name(f"{place.name}.py")).is_file():
                yield Source(module, str(file), file.read_bytes())
                return
            elif place.is_dir():
                yield Source(module, str(start), b"", is_package=True)

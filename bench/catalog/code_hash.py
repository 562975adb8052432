"""A hash of a user's code that comments, docstrings and layout do not change."""

import ast
import dis
import hashlib
import sys
import types
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import cloudpickle
from pydantic import BaseModel

from bench.core.errors import is_users_file
from bench.core.spec import digest

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def hash_of_sources(sources: Iterable[bytes]) -> str:
    texts = []
    for tree in map(ast.parse, sources):
        for node in ast.walk(tree):
            if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
                del node.body[0]
        texts.append(ast.unparse(tree))  # unlike ast.dump, the same in each Python release
    return digest(sorted(texts))


def is_users_module(module: types.ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    return bool(path := getattr(module, "__file__", None)) and is_users_file(str(path))


class ClassWalk:
    """A class with no file of its own, and all of the user's code and values that it reaches."""

    def __init__(self, *roots: type) -> None:
        self.modules: set[types.ModuleType] = set()
        self._seen: dict[int, object] = {}
        self._own = roots[0].__module__
        self.hash = digest([self._facts(root) for root in roots])

    def _facts(self, value: Any) -> object:
        if isinstance(value, str | int | float | bytes | None | types.EllipsisType):
            return repr(value)
        if isinstance(value, list | tuple):
            return [self._facts(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(str(self._facts(item)) for item in value)
        if isinstance(value, staticmethod | classmethod | types.MethodType):
            return self._facts(value.__func__)
        if isinstance(value, property):
            return self._facts(value.fget)
        if isinstance(value, types.CodeType):
            steps = (
                step
                for step in dis.get_instructions(value)
                if step.opname not in ("NOP", "EXTENDED_ARG")
            )
            return [
                [
                    step.opname,
                    self._facts(
                        value.co_consts[step.arg or 0]
                        if step.opcode in dis.hasconst
                        else step.argval
                    ),
                ]
                for step in steps
            ]
        name = str(getattr(value, "__qualname__", getattr(value, "__name__", "")))
        if id(value) in self._seen or isinstance(value, types.ModuleType):
            return name
        self._seen[id(value)] = value
        if isinstance(value, dict):
            return [[self._facts(key), self._facts(item)] for key, item in value.items()]
        if hasattr(value, "__wrapped__"):  # a decorator of the user's hides under the wrapped name
            is_own = isinstance(value, types.FunctionType) and self._is_users(
                value.__globals__["__name__"]
            )
            return [self._facts(value.__wrapped__), self._of_function(value) if is_own else ""]
        if isinstance(value, type | types.FunctionType):
            if not self._is_users(value.__module__):
                return f"{value.__module__}.{name}"
            return self._of_class(value) if isinstance(value, type) else self._of_function(value)
        if self._is_users(type(value).__module__):
            return [self._facts(type(value)), self._facts(getattr(value, "__dict__", None))]
        if hasattr(value, "func") and hasattr(value, "keywords"):  # a partial
            return self._facts([value.func, value.args, value.keywords])
        if hasattr(value, "state_dict"):
            return [repr(value), self._facts(dict(value.state_dict()))]
        with suppress(Exception):  # a tensor's pickle holds its address
            plain = value.detach().cpu().numpy() if hasattr(value, "detach") else value
            return hashlib.sha256(cloudpickle.dumps(plain)).hexdigest()
        return type(value).__name__

    def _is_users(self, name: str) -> bool:
        module = sys.modules.get(name)
        if (is_users := name == self._own or is_users_module(module)) and module:
            self.modules.add(module)
        return is_users

    def _of_class(self, kind: type) -> object:
        members = {
            name: value
            for name, value in vars(kind).items()
            if isinstance(value, types.FunctionType) or not name.startswith(("__", "_abc"))
        }
        if issubclass(kind, BaseModel):  # the settings' values are in a trial's id anyway
            members = {k: v for k, v in members.items() if not k.startswith("model_")}
        return [self._facts(kind.__bases__), self._facts(members)]

    def _of_function(self, function: types.FunctionType) -> object:
        names = sorted(_names(function.__code__))
        reached = {
            name: function.__globals__[name] for name in names if name in function.__globals__
        }
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        # A module that is imported inside the function is no global.
        modules = [*reached.values(), *cells, *map(sys.modules.get, names)]
        for module in modules:
            if isinstance(module, types.ModuleType) and self._is_users(module.__name__):
                used = {
                    f"{module.__name__}.{n}": vars(module)[n] for n in names if n in vars(module)
                }
                modules += [value for key, value in used.items() if key not in reached]
                reached |= used
        return self._facts(
            [function.__code__, function.__defaults__, function.__kwdefaults__, cells, reached]
        )


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(const) for const in code.co_consts if isinstance(const, types.CodeType))
    return set(code.co_names).union(*inner)

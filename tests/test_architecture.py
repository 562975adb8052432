"""Imports run one way, methods see only the plugin API, and the core names no method."""

import ast
import subprocess
import sys

import pytest
from helpers import METHODS, ROOT

LAYERS = [
    {"errors"},
    {"spec", "files", "plotting"},
    {"data", "backbones", "settings_file"},
    {"encoders", "prior"},
    {"api", "inputs"},
    {"registry", "presets", "store"},
    {"engine"},
    {"runner"},
    {"tune", "report", "tracking"},
    {"fit"},
    {"cli"},
    {"__init__", "__main__", "experiments"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}
CORE = sorted((ROOT / "bench").rglob("*.py"))


def nodes(path):
    return list(ast.walk(ast.parse(path.read_text("utf-8"))))


def imported(path):
    names = [alias.name for n in nodes(path) if isinstance(n, ast.Import) for alias in n.names]
    for node in nodes(path):
        if isinstance(node, ast.ImportFrom) and not node.level:
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return [name.split(".")[1:] for name in names if name.startswith("bench.")]


def test_imports_run_one_way():
    for path in CORE:
        own = path.relative_to(ROOT / "bench").parts[0].removesuffix(".py")
        others = {name[0] for name in imported(path)} - {own}
        assert all(RANK[other] < RANK[own] for other in others), path
        assert own != "report" or others <= {"store", "spec", "errors", "files", "plotting"}, path


def test_methods_import_only_the_plugin_api():
    from bench import api

    for path in (ROOT / "methods").glob("*.py"):
        assert all(name[0] == "api" and name[1] in api.__all__ for name in imported(path)), path


def test_the_core_names_no_method():
    for path in CORE:
        strings = {n.value for n in nodes(path) if isinstance(n, ast.Constant)}
        assert not strings & set(METHODS), path


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("bench.cli", {"torch", "numpy", "pandas"}),
        ("bench.report.writer", {"torch"}),
        ("bench.engine.trial", {"mlflow", "optuna", "torchvision", "matplotlib"}),
    ],
)
def test_heavy_libraries_load_only_where_needed(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    assert not unwanted & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )

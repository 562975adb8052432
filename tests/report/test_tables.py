import csv
import io
import itertools
import re

import pytest
from helpers import close, make_record
from hypothesis import given
from hypothesis import strategies as st

from bench.core.text import to_csv
from bench.plugins.registry import Registry
from bench.report.layout.arrangement import arrange
from bench.report.render.floats import floats_of
from bench.report.statistics import holm, paired_p
from bench.report.tables.cases import cases_table
from bench.report.tables.comparisons import against_best
from bench.report.tables.published import published_figures, published_table
from bench.report.tables.results import results_table
from bench.runner.plan.experiment import load_experiment, shipped_experiments
from bench.store.contents import Entry


def matrices(*records, missing=(), params=()):
    entries = [Entry(r.spec, r.metadata, r) for r in records]
    return arrange(entries + [Entry(r.spec, r.metadata, None) for r in missing], params)


def seeds(method, *accuracies, **fields):
    return [make_record(method, seed=s, accuracy=a, **fields) for s, a in enumerate(accuracies)]


def table_of(*records, rule="val", **options):
    (matrix,) = matrices(*records, **options)
    return results_table("t", "", matrix, ["accuracy"], [rule])


def texts(table):
    return [[str(text) + "!" * text.bold for text in row] for row in table.rows]


def said(table):
    return " ".join(table.notes.printed + table.notes.details)


def test_means_marks_bold_and_supervised_apart():
    table = table_of(
        *seeds("supervised", 0.95, 0.97), *seeds("nnpu", 0.9, 0.92), *seeds("lagam", 0.8, 0.8)
    )
    assert texts(table) == [
        ["lagam [†]", "80.0 ± 0.0"],
        ["nnpu [π]", "91.0 ± 1.4!"],
        ["supervised", "96.0 ± 1.4"],
    ]
    assert list(map(len, table.blocks)) == [2, 1]
    for fact in ("Seeds 0, 1", "short budget", "lenet5", "paper protocol", "Plain training recipe"):
        assert fact in said(table)
    assert "best validation epoch" in table.caption


def test_one_seed_gets_no_spread_and_the_oracle_is_marked():
    table = table_of(make_record(), rule="oracle")
    assert texts(table) == [["nnpu [π]", "90.0"]]
    assert "upper bound" in table.caption
    assert "±" not in table.caption


def test_missing_failed_and_collapsed_seeds_are_shown():
    table = table_of(
        make_record(seed=0),
        make_record(seed=1, accuracy=0.7, curves={"positive_rate": [0.0, 0.0, 0.0]}),
        make_record(seed=2, accuracy=0.1, status="failed", error="Diverged"),
        make_record("vpu", status="failed", error="Diverged"),
        missing=[make_record(seed=3), make_record("pan")],
    )
    assert [row[1] for row in texts(table)] == ["80.0 ± 14.1 (n=2) [c]", "missing", "failed"]
    assert "nnpu on fmnist1: seed 2 failed; seed 3 missing" in said(table)
    assert "nnpu on fmnist1: seed 1 collapsed" in said(table)
    assert "missing in 3 cells" in " ".join(table.notes.printed)


def test_problems_are_listed_in_the_order_of_the_rows():
    table = table_of(make_record(), missing=[make_record("vpu"), make_record("pan")])
    assert [note for note in table.notes.printed if "missing" in note] == [
        "pan on fmnist1: seed 0 missing.",
        "vpu on fmnist1: seed 0 missing.",
    ]


def test_the_survivors_of_a_failing_method_do_not_lead():
    failed = make_record("vpu", seed=1, status="failed", error="Diverged")
    table = table_of(*seeds("nnpu", 0.9, 0.9), make_record("vpu", accuracy=0.99), failed)
    assert [row[1] for row in texts(table)] == ["90.0 ± 0.0!", "99.0 (n=1)"]


def test_a_one_class_predictor_is_never_the_best():
    constant = make_record("vpu", accuracy=0.95, curves={"positive_rate": [0.0, 0.0, 0.0]})
    assert [row[1] for row in texts(table_of(make_record(), constant))] == ["90.0!", "95.0 [c]"]


@pytest.mark.parametrize(
    "difference",
    [
        {"spec": {"settings": {"epochs": 4}}},
        {"spec": {"settings": {"epochs": 4}}, "metadata": {"budget": "paper"}},
        {"spec": {"recipe": "modern"}},
        {"spec": {"recipe": "modern", "without": "schedule"}},
        {"spec": {"recipe_revision": 1}},
        {"spec": {"true_prior": 0.2}, "metadata": {"options": {"true_prior": 0.2}}},
        {"spec": {"prior": "0.4"}, "metadata": {"options": {"prior": "0.4"}}},
        {"spec": {"precision": "bf16"}, "metadata": {"options": {"precision": "bf16"}}},
        *(
            {"spec": {name: value}}
            for name, value in {
                **{"method_revision": 2, "core_revision": 2, "data_hash": "other", "labeled": 9},
                **{"validation": 9, "backbone": "mlp3", "prior": "km2", "protocol": "pu"},
                "test_rows": 400,
            }.items()
        ),
    ],
)
def test_trials_that_differ_in_more_than_the_seed_are_never_pooled(difference):
    found = matrices(make_record(seed=0), make_record(seed=1, **difference))
    assert [len(cell.entries) for matrix in found for cell in matrix.cells.values()] == [1, 1]
    labels = {(m.suffix, row.label, column.label) for m in found for row, column in m.cells}
    assert len(labels) == 2


def test_holm_and_the_paired_test_on_worked_examples():
    assert holm([0.01, 0.04, 0.03, 0.005]) == close([0.03, 0.06, 0.06, 0.02])
    assert paired_p([1, 2, 3]) == close(0.074180)  # t = 2√3 on 2 degrees of freedom
    assert (paired_p([0, 0, 0]), paired_p([1] * 5)) == (1, 1 / 16)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_lies_between_no_correction_and_bonferroni(p_values):
    for raw, adjusted in zip(p_values, holm(p_values), strict=True):
        assert raw <= adjusted <= min(1, raw * len(p_values)) + 1e-12


def test_tests_pair_by_seed_and_ranks_average_over_datasets():
    (matrix,) = matrices(
        *seeds("a", 0.9, 0.8, 0.7),
        *seeds("b", 0.89, 0.78, 0.67),
        *seeds("c", 0.5, 0.6),
        *seeds("a", 0.5, dataset="z"),
        *seeds("b", 0.6, dataset="z"),
    )
    table = against_best("t", matrix, "accuracy", "val").table
    assert texts(table) == [
        ["a", "best!", "", "−10.0", "n/a", "1.5"],
        ["b", "−2.0", "0.074", "best!", "", "1.5"],
        ["c", "−30.0", "n/a", "–", "–", "–"],
    ]
    assert "could not go below 0.25" in said(table)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"metadata": {"budget": "paper"}}, "89.7 ± 0.8"),
        ({}, "89.7 ± 0.8 [s]"),
        ({"spec": {"backbone": "mlp6"}}, "89.7 ± 0.8 [s,b]"),
    ],
)
def test_published_figures_are_marked_where_conditions_differ(change, expected):
    (matrix,) = matrices(make_record(**change), make_record("mine", **change))
    table = published_table("t", matrix, ["accuracy"], ["val"])
    assert texts(table) == [["nnpu [π]", "90.0", expected]]
    assert "ICLR 2022, Table 2" in said(table)


def test_two_revisions_both_stand_beside_the_published_figure():
    changed = make_record(spec={"settings": {"lr": 1}}, metadata={"overrides": {"lr": 1}})
    (matrix,) = matrices(make_record(), make_record(spec={"method_revision": 2}), changed)
    rows = texts(published_table("t", matrix, ["accuracy"], ["val"]))
    assert [row[0] for row in rows] == ["nnpu (rev. 1.1) [π]", "nnpu (rev. 1.2) [π]"]


def test_modern_trials_with_and_without_swapped_cells_both_get_a_column():
    modern = {"recipe": "modern", "recipe_revision": 1}
    (matrix,) = matrices(*(make_record(spec=modern | {"augmentations": a}) for a in ("", "swap")))
    assert len(matrix.columns) == 2


def test_a_prior_that_was_cut_is_noted():
    assert "clipped to 0.999" in said(table_of(make_record(prior=0.999)))


def test_cases_show_fewer_seeds_and_hide_a_mean_of_survivors():
    failed = make_record("c", seed=1, status="failed", error="Diverged")
    found = matrices(*seeds("a", 0.9, 0.8, 0.7), *seeds("b", 0.5, 0.7), make_record("c"), failed)
    table = cases_table("t", found, ["accuracy"], None)
    assert texts(table) == [["a", "80.0"], ["b", "60.0 (n=2)"], ["c", "–"]]


@pytest.mark.parametrize("name", [n for n in shipped_experiments() if re.search(r"table\d", n)])
def test_a_shipped_table_covers_every_published_cell(name):
    experiment = load_experiment(name)
    grid, sweep = experiment.grid, experiment.grid.sweep
    rows = (
        [f"{m} {sweep.param}={v:g}" for m in grid.methods for v in sweep.values]
        if sweep
        else grid.methods
    )
    cells = {key for key, same in published_figures().items() if name in (f.source for f in same)}
    if rows == ("all",):
        rows = {row for row, _, _ in cells}
    # The papers' tables may lack the reference row that we add to them.
    yardsticks = {kind.name for kind in Registry().methods.values() if not kind.trains_on_pu}
    rows = set(rows) - (yardsticks - {row for row, _, _ in cells})
    assert cells == set(
        itertools.product(rows, grid.datasets, experiment.view.metrics or ["accuracy"])
    )


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r")))
def test_csv_cells_stay_text(text):
    ((cell, number),) = csv.reader(io.StringIO(to_csv([[text, -1.5]])))
    assert cell in (text, f"'{text}")
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert number == "-1.5"


@pytest.mark.parametrize("datasets", [1, 4, 5, 11])
def test_stacking_a_wide_table_keeps_every_cell_under_its_heading(datasets):
    records = [make_record(m, f"d{n}", 0, 0.5 + n / 99) for m in "ab" for n in range(datasets)]
    (matrix,) = matrices(*records)

    def cells(table):
        return list(zip(table.flat_header, *table.rows, strict=True))[1:]

    for table in (table_of(*records), against_best("t", matrix, "accuracy", "val").table):
        parts = [part for piece in floats_of(table) for part in piece]
        assert [cell for part in parts for cell in cells(part)] == cells(table)
        assert (len(parts) > 1) == (datasets == 11 and bool(table.groups))


@pytest.mark.parametrize(
    ("shipped", "note"),
    [
        (6, "precomputed by pu-baselines."),
        (5, "except 1 of vpu."),
        (4, "except vpu."),
        (2, "pu-baselines: nnpu."),
        (1, "pu-baselines: 1 of nnpu."),
    ],
)
def test_a_note_names_the_shipped_trials_or_the_others_whichever_are_fewer(shipped, note):
    trials = enumerate(itertools.product(["nnpu", "pan", "vpu"], [0, 1]))
    records = [make_record(m, seed=seed, reference=i < shipped) for i, (m, seed) in trials]
    assert note in said(table_of(*records))


def test_trials_that_every_method_lacked_are_counted_once():
    trials = itertools.product(["nnpu", "pan", "vpu"], range(3))
    records = [make_record(method, seed=seed, reference=seed > 0) for method, seed in trials]
    assert "except 1 of each method. All ran on " in said(table_of(*records))

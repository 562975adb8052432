"""Leaderboards, from stores of made-up records."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import make_record, program
from playwright.sync_api import sync_playwright
from scipy import stats

import bench
from bench.core.plotting import render
from bench.core.report_options import ReportOptions
from bench.report import statistics
from bench.report.figures.leaderboards import cliques
from bench.report.leaderboard import boards
from bench.report.of_a_run import run_summary
from bench.report.outline import plan_sections
from bench.report.render.latex import to_latex
from bench.store import Plan, Run, Store, Trial, View
from bench.store import contents as reading
from bench.store.contents import read_contents
from docs.generate import leaderboards as manual

# The statistics of these scores were checked with SciPy, autorank, scikit-posthocs and statsmodels.
WORKED = {
    "naive": [80, 75, 90, 66, 71, 85, 93, 60, 78, 88, 69, 82, 74, 91],
    "good": [83, 76, 89, 72, 75, 90, 95, 67, 86, 97, 79, 93, 86, 94],
    "bad": [80, 73, 91, 63, 66, 85, 89, 54, 71, 80, 70, 73, 64, 80],
    "same": [81, 75, 88, 69, 67, 90, 87, 67, 70, 97, 59, 93, 62, 92],
}
SUITE = View(kind="leaderboard", select=["proxy_auc"], select_of={"few": "last"}, note="A note.")


def trial(method, task, auc, f1=0.5, seed=0, case="", spec=None, about=None, **fields):
    """A record whose second epoch has the best proxy scores, on test rows with a prior of 0.2."""
    steady = {"precision": 0.4, "recall": 0.6, "positive_rate": 0.3, "average_precision": 0.7}
    curves = {name: [value] * 3 for name, value in steady.items()}
    curves |= {"auc": [0.6, auc, 0.61], "f1": [0.1, f1, 0.11], "proxy_auc": [0.5, 0.9, 0.8]}
    about = {"case": case, "reference_row": method == "supervised", **(about or {})}
    curves |= fields.pop("curves", {})
    return make_record(method, f"t{task}", seed, spec=spec, metadata=about, curves=curves, **fields)


def grid(aucs, tasks=5, **given):
    return [trial(name, task, auc, **given) for name, auc in aucs.items() for task in range(tasks)]


def worked(tasks=14, **given):
    return [
        trial(method, task, score / 100, 1 - score / 200, **given)
        for method, scores in WORKED.items()
        for task, score in enumerate(scores[:tasks])
    ]


def suite(records, written=0):
    trials = [Trial(spec=record.spec, metadata=record.metadata) for record in records]
    return Plan(name="suite", view=SUITE, trials=trials, written=written)


@pytest.fixture(autouse=True)
def shipped(monkeypatch):
    """The package's plans, which a test may add to."""
    plans = []
    for module in (boards, reading):
        monkeypatch.setattr(module, "shipped_plans", lambda: plans)
    return plans


@pytest.fixture
def stored(here):
    store = Store(here / "results/runs")

    def write(records, *plans):
        for record in records:
            store.write(record)
        for plan in plans:
            store.write_plan(str(plan.written), plan)
        return read_contents(store)

    return write


def by_method(**options):
    return bench.leaderboard(**options).set_index("method")


def notes_of(contents):
    sections = plan_sections(contents, ReportOptions())
    return " ".join(next(s for s in sections if s.leaderboard).tables[0].notes.printed)


def test_the_statistics_agree_with_independent_libraries(stored):
    stored(worked())
    board = by_method().loc[list(WORKED)]
    assert board.auc_rank.tolist() == pytest.approx([2.678571, 1.285714, 3.357143, 2.678571])
    assert board.auc_friedman_p.naive == pytest.approx(0.000162006225)
    assert board.auc_critical_difference.naive == pytest.approx(1.25355, abs=1e-4)
    assert board.auc_p.tolist()[1:] == pytest.approx([0.001098633, 0.004882812, 0.8791504])
    assert board.auc_low.good == pytest.approx(0.0371, abs=0.001)
    assert board.auc_high.good == pytest.approx(0.0771, abs=0.001)
    assert board.auc_wins.bad == 2
    assert board.auc_losses.bad == 10
    assert board.auc_win_rate.good == pytest.approx(38 / 42)
    assert statistics.critical_difference(34, 26) == pytest.approx(10.522, abs=1e-3)


@pytest.mark.parametrize("methods", [2, 3, 34, 500])
def test_the_critical_difference_has_scipys_quantile(methods):
    quantile = stats.studentized_range.ppf(0.95, methods, np.inf)
    expected = quantile * np.sqrt(methods * (methods + 1) / 120)
    assert statistics.critical_difference(methods, 10) == pytest.approx(expected, rel=1e-5)


def test_wilcoxons_test_is_exact_on_few_tasks_with_ties():
    gaps = np.subtract(WORKED["bad"], WORKED["naive"])[:12]
    assert statistics.signed_rank_p(gaps) == pytest.approx(0.009765625)


@pytest.mark.parametrize("seed", range(5))
def test_wilcoxons_test_is_exact_with_and_without_ties(seed):
    rng = np.random.default_rng(seed)
    untied, tied = rng.normal(0.3, 1, 40), rng.integers(-2, 5, 9)
    every_sign = stats.PermutationMethod(n_resamples=np.inf)
    for gaps, method in ((untied, "exact"), (tied, every_sign)):
        expected = stats.wilcoxon(gaps, method=method).pvalue
        assert statistics.signed_rank_p(gaps) == pytest.approx(expected)
    assert statistics.signed_rank_p(np.zeros(14)) == 1


def test_the_diagram_joins_the_longest_runs_within_the_critical_difference():
    assert cliques([1.3, 2.7, 2.7, 3.4], 1.25) == [(2.7, 3.4)]
    assert cliques([1, 2, 3, 4], 2.5) == [(1, 3), (2, 4)]


def test_the_place_is_by_both_scores_and_seeds_are_averaged_first(stored):
    scores = {"a": (0.9, 0.1), "b": (0.8, 0.9), "c": (0.7, 0.5)}
    stored(
        trial(method, task, auc + (method == "c") * swing, f1, seed)
        for method, (auc, f1) in scores.items()
        for task in range(5)
        for seed, swing in enumerate((0.25, -0.25))
    )
    board = by_method()
    assert list(board.mean_rank.items()) == [("b", 1.5), ("a", 2), ("c", 2.5)]
    assert set(board.baseline) == {"b"}


@pytest.mark.parametrize(("tasks", "is_tested"), [(11, False), (12, True)])
def test_from_twelve_tasks_the_tests_are_across_them(stored, tasks, is_tested):
    sections = plan_sections(stored(worked(tasks)), ReportOptions(against="good"))
    board = sections[1].tables[0]
    assert ("p" in board.header) == is_tested
    assert ("W–L" in board.header) != is_tested
    assert any(text.marks == "↓" for row in board.rows for text in row) == is_tested
    assert any(table.name == "against-short" for table in sections[0].tables) != is_tested


def test_the_leader_is_not_tested_against_since_the_scores_picked_it(stored):
    stored(worked())
    assert by_method(methods="good,bad").auc_p.isna().all()


def test_a_verdict_follows_the_signed_ranks_and_not_one_outlier(stored):
    gains = [trial("a", task, 0.81 + task / 1e4 if task else 0.1) for task in range(20)]
    sections = plan_sections(stored(grid({"naive": 0.8}, 20) + gains), ReportOptions())
    assert str(sections[1].tables[0].rows[0][3]) == "−2.5 [↑]"


def test_four_tasks_give_no_leaderboard_even_with_two_backbones(stored):
    aucs = {"a": 0.9, "b": 0.8}
    stored(grid(aucs, 4) + grid(aucs, 4, spec={"backbone": "other"}))
    with pytest.raises(ValueError, match="two methods that share 5 tasks"):
        bench.leaderboard()


def test_tasks_with_rare_positives_are_ranked_with_the_others(stored):
    rare = [trial(method, 9, 0.7, about={"by_ranking": True}) for method in "ab"]
    stored(grid({"a": 0.9, "b": 0.8}, 4) + rare)
    assert by_method().tasks.a == 5


def test_failed_and_constant_trials_count_at_chance_and_one_class_keeps_its_scores(stored):
    all_positive = {"curves": {"positive_rate": [1] * 3, "recall": [1] * 3, "precision": [0.2] * 3}}
    contents = stored(
        grid({"naive": 0.8})
        + grid({"fails": 0.9}, status="failed")
        + grid({"constant": 0.5}, **all_positive)
        + grid({"one_class": 0.9}, **all_positive)
    )
    board = by_method()[["auc", "f1", "average_precision", "at_chance"]]
    assert board.loc["fails"].tolist() == pytest.approx([0.5, 0, 0.2, 5])
    assert board.loc["constant"].tolist() == pytest.approx([0.5, 0, 0.2, 5])
    assert board.loc["one_class"].tolist() == pytest.approx([0.9, 0.5, 0.7, 0])
    assert "count at chance (constant 5, fails 5)" in notes_of(contents)


def test_methods_that_always_fail_have_no_figure_of_cost(stored):
    contents = stored(grid({"a": 0.9, "b": 0.8}, status="failed"))
    plots = plan_sections(contents, ReportOptions())[1].plots
    assert {plot.name.partition("-")[0] for plot in plots} == {"ranks"}


def test_a_trial_that_never_ran_is_left_out_and_named(stored):
    planned = grid({"a": 0.9, "b": 0.8, "late": 0.99}, 6, case="headline")
    spare = trial("a", 0, 0.1, seed=1, case="headline")
    contents = stored([*planned[:11], planned[12], spare], suite([*planned, spare]))
    board, notes = by_method(), notes_of(contents)
    assert board.auc.to_dict() == pytest.approx({"a": 0.9, "b": 0.8})
    assert set(board.tasks) == {5}
    assert "too few of these tasks or seeds: late (1)." in notes
    assert "trials are missing for b: t5." in notes
    assert "lacks that seed: 1 trial." in notes


def test_a_survey_counts_for_auc_alone_and_a_reference_row_is_never_ranked(stored):
    real = {"spec": {"labeling": "natural"}, "about": {"metric": "auc"}}
    known = [trial(method, "nhanes", 0.8, 0.8, **real) for method in "ab"]
    survey = [trial(method, "species", 0.8, 0, true_prior=None, **real) for method in "ab"]
    stored(grid({"a": 0.8, "b": 0.7, "supervised": 0.99}) + known + survey)
    board = by_method()
    assert board.tasks.to_dict() == {"a": 7, "b": 7, "supervised": 5}
    assert board.f1.a == pytest.approx((5 * 0.5 + 0.8) / 6)
    assert board.auc_rank.a == pytest.approx((5 + 2 * 1.5) / 7)
    assert np.isnan(board.mean_rank.supervised)
    assert board.auc_difference.supervised == pytest.approx(0.19)


def test_cases_come_from_the_plan_with_their_own_rules_and_no_other_tables(stored):
    def case(name, prior="auto", labeled=300):
        return [
            trial(method, task, auc, case=name, spec={"prior": source, "labeled": labeled + task})
            for method, auc, source in (("naive", 0.8, "auto"), ("nnpu", 0.9, prior))
            for task in range(5)
        ]

    records = case("headline") + case("true-prior", "true") + case("few", labeled=40)
    sections = plan_sections(stored(records, suite(records)), ReportOptions())
    aucs = by_method().loc["naive"].set_index("case").auc
    assert [section.leaderboard.case for section in sections] == ["headline", "true-prior", "few"]
    assert aucs.tolist() == pytest.approx([0.8, 0.8, 0.61])
    assert "estimated prior" in " ".join(sections[0].tables[0].notes.printed)
    assert "positives, true prior." in " ".join(sections[1].tables[0].notes.printed)


def test_one_dataset_at_two_priors_is_two_tasks(stored):
    records = [*grid({"a": 0.9, "b": 0.8}, 4, case="h")]
    records += grid({"a": 0.9, "b": 0.8}, 1, case="h", spec={"true_prior": 0.05})
    (section,) = plan_sections(stored(records, suite(records)), ReportOptions())
    names = [row[0].text for row in section.tables[1].rows]
    assert names == ["t0", "t0, true prior 0.05", "t1", "t2", "t3"]


def test_a_later_command_replaces_settings_and_other_conditions_are_not_pooled(stored):
    first = grid({"a": 0.8, "b": 0.7}, case="h")
    retuned = grid({"b": 0.9}, case="h", spec={"settings": {"epochs": 4}})
    fewer = grid({"a": 0.6, "b": 0.55}, case="h", spec={"labeled": 10})
    stored(first + retuned + fewer, suite(first), suite(retuned, 1), suite(fewer, 2))
    aucs = bench.leaderboard().set_index(["experiment", "label"]).auc
    assert aucs["suite"].to_dict() == pytest.approx({"a": 0.8, "b": 0.9})
    assert aucs["suite-2"].to_dict() == pytest.approx({"a": 0.6, "b": 0.55})


def test_a_users_method_joins_the_precomputed_ones(stored, shipped, monkeypatch):
    ours = {r.spec.id: r for r in grid({"naive": 0.8, "nnpu": 0.9}, 6, case="h", reference=True)}
    shipped.append(suite(ours.values()))
    monkeypatch.setattr(reading, "shipped_record", lambda spec: ours.get(spec.id))
    assert by_method(reference=True, methods="naive,nnpu").tasks.nnpu == 6
    on_gpu = Run(finished=1, device="cuda:0", hardware="a GPU")
    mine = grid({"mine": 0.85}, case="h", spec={"code_hash": "x"}, run=on_gpu)
    assert "tasks of suite are not included: t5." in notes_of(stored(mine, suite(mine, 1)))
    (joined,) = read_contents(Store(ReportOptions().results), reference=True).experiments
    methods, tasks, place = (" ".join(text.split()) for text in run_summary(joined))
    assert "2 mine [m] 2.0 85.0 +5.0" in methods
    assert "trials are missing for mine: t5." in methods
    assert "ran on a GPU" in methods
    assert methods.endswith("A note.")
    assert "t0 0.30 0.30 80.0 85.0 90.0" in tasks
    assert place == "mine: place 2 of 3 (h)."


def test_a_case_is_shown_alone_and_is_precomputed_if_the_user_has_not_run_it(
    stored, shipped, monkeypatch
):
    records = grid({"a": 0.8, "b": 0.9}, case="h", reference=True)
    records += grid({"a": 0.7, "b": 0.6}, case="few", spec={"labeled": 40}, reference=True)
    ours = {record.spec.id: record for record in records}
    shipped.append(suite(records))
    monkeypatch.setattr(reading, "shipped_record", lambda spec: ours.get(spec.id))
    stored(grid({"mine": 0.85, "other": 0.7}))
    assert by_method(reference=True, case="h").auc.to_dict() == pytest.approx({"a": 0.8, "b": 0.9})
    with pytest.raises(ValueError, match=r"Unknown case .*'nope'"):
        by_method(reference=True, case="nope")


@pytest.mark.parametrize(("elsewhere", "is_warned"), [("ab", False), ("a", True)])
def test_times_are_comparable_if_each_task_had_one_machine(stored, elsewhere, is_warned):
    other = {"run": Run(finished=1, hardware="another CPU")}
    last = [trial(name, 4, 0.8, **other if name in elsewhere else {}) for name in "ab"]
    notes = notes_of(stored(grid({"a": 0.9, "b": 0.7}, 4) + last))
    assert ("from different machines" in notes) == is_warned


def test_a_full_leaderboard_fits_one_page_of_a_paper(stored, here):
    records = grid({f"A method of some length {n}": 0.6 + n / 100 for n in range(39)}, case="h")
    (section,) = plan_sections(stored(records, suite(records)), ReportOptions())
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    body = "".join(map(to_latex, section.tables))
    (here / "paper.tex").write_text(rf"{preamble}{body}\end{{document}}", "utf-8")
    log = subprocess.check_output([program("pdflatex"), "-halt-on-error", "paper.tex"])
    assert not re.search(rb"Overfull|too large", log)
    assert "continued" not in body


def test_the_manual_gets_the_top_of_a_leaderboard(stored):
    records = grid({"naive": 0.6, "a": 0.9, "b": 0.8, "supervised": 0.95}, case="headline")
    (board,) = manual.boards(stored(records, suite(records)), "suite")
    rows = re.findall(r"^\|(\d?)\|([^|]+)", manual.markdown(board, top=1), re.M)
    figure = manual.picture(board, top=1)
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert rows == [("1", "a"), ("3", "naive"), ("", "*supervised*")]
    assert labels == ["1. a", "3. naive", "supervised"]
    assert render(figure).files["png"]


def test_the_page_sorts_and_has_cases_and_slices(stored, cli, here):
    records = worked(5, case="headline") + grid({"naive": 0.7}, case="few", spec={"labeled": 9})
    records += [
        trial(m, "rare", 0.6 + (m == "bad") / 5, case="headline", true_prior=0.05) for m in WORKED
    ]
    stored(records, suite(records))
    assert "Leaderboard: suite, headline" in cli("report").out
    out = here / "reports/latest"
    assert len(list(out.glob("*-suite-headline.pdf"))) == 4
    assert pd.read_csv(out / "leaderboard.csv").auc.tolist() == pytest.approx(
        by_method().auc.tolist()
    )
    with sync_playwright() as playwright:
        chromium = program("chromium", "chromium-browser", "google-chrome")
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto((out / "index.html").as_uri())
        table = page.locator("table:visible").first
        names = table.locator("tbody th").all_inner_texts
        table.get_by_role("button", name="ΔAUC").click()
        assert names() == ["good", "bad", "naive", "same"]
        table.get_by_role("button", name="ΔAUC").click()
        assert names() == ["same", "naive", "bad", "good"]
        for choice, leader in (("Rare positives", "bad"), ("t3", "good")):
            page.locator("[name=slice]:visible").select_option(choice)
            table.get_by_role("button", name="AUC", exact=True).click()
            assert names()[0] == leader
        page.select_option("[name=case]", "few")
        assert names() == ["naive"]

"""The committed records, what is rendered from them, and today's code must agree."""

from functools import cache
from pathlib import Path
from statistics import fmean

import optuna
import pandas as pd
import pytest
from helpers import ROOT, require
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

import bench
from bench.api.method import settings_class
from bench.core.recipe import Recipe
from bench.core.spec import CORE_REVISION
from bench.plugins.registry import GROUPS, Registry
from bench.runner.plan.experiment import load_experiment
from bench.settings import presets
from bench.settings.fields import identity
from bench.settings.settings_file import read_settings
from bench.store import Store
from bench.store.filters import groups
from bench.store.record import holdout_scores
from docs.generate import manual

STORE = Store(ROOT / "results" / "reference")
STALE = "run `make reference`"


def stored_study(name):
    journal = JournalFileBackend(str(STORE.tuning.root / "studies" / f"{name}.log"))
    return optuna.load_study(study_name=None, storage=JournalStorage(journal))


def test_what_the_manual_shows_is_rendered_from_the_records():
    for page in manual.PAGES:
        assert page.read_text("utf-8") == manual.updated(page), STALE
    assert {path.name for path in manual.RENDERED.iterdir()} == manual.linked_names(), STALE
    # Figures differ with the plotting library's version.
    tables = {name for name in manual.linked_names() if name.endswith(".md")}
    for name, content in manual.rendered(tables).items():
        assert (manual.RENDERED / name).read_bytes() == content, STALE


def test_trials_on_another_backbone_leave_an_experiment_unmeasured():
    grid, entries = load_experiment("p3mix-table4").grid, manual.entries_of("p3mix-table4")
    wider = grid.model_copy(update={"backbones": ("mlp6", "mlp3")})
    assert manual.lacking(grid, "creditcard", entries) == []
    assert manual.lacking(wider, "creditcard", entries) == groups()["all"]


def test_the_manual_gives_the_stored_figures_for_species():
    species = pd.read_csv(ROOT / "results" / "species.csv")
    regions = species.auc.groupby(species.species.str.rstrip("0123456789").str.upper())
    parts = [*regions, ("All", species.auc)]
    page = (ROOT / "docs" / "own-data.md").read_text("utf-8")
    assert "|".join(f"{name} ({len(aucs)})" for name, aucs in parts) in page
    assert "|".join(["`bench fit`", *(f"{100 * aucs.mean():.1f}" for _, aucs in parts)]) in page


def test_no_id_revision_or_preset_has_moved_past_its_records():
    records, registry = list(STORE.records()), Registry()
    assert (len(records) > 2000, STORE.damaged) == (True, set())
    assert not [*STORE.root.glob("trials/*"), *STORE.root.glob("plans/*")], STALE
    planned = [(p.name, trial) for p in STORE.plans() for trial in p.trials if trial.applicable]
    assert {trial.spec.id for _, trial in planned} == {record.spec.id for record in records}
    borrowed = load_experiment("suite-images").grid.settings_of

    @cache
    def today(method, budget, kind, backbone, overrides, tuned_for, recipe):
        given = registry[method], budget, kind, backbone, dict(overrides), tuned_for
        return identity(presets.layers_for(*given, recipe=recipe).settings)

    for experiment, trial in planned:
        spec, metadata, method = trial.spec, trial.metadata, registry[trial.spec.method]
        assert (spec.core_revision, spec.method_revision) == (CORE_REVISION, method.revision)
        kind = "table" if "mlp" in spec.backbone else "image"
        tuned_for = "" if spec.protocol == "pu" or "presets" in metadata.options else spec.dataset
        assert spec.settings == today(
            spec.method,
            metadata.budget,
            "features" if spec.dataset.startswith("imdb") else kind,
            spec.backbone,
            tuple(metadata.overrides.items()),
            borrowed[spec.dataset] if experiment == "suite-images" else tuned_for,
            Recipe.of(spec),
        ), spec


def test_no_tuned_preset_hides_another():
    files = [read_settings(path) for path in (ROOT / "methods").glob("tuned*.toml")]
    entries = sum(len(choices) for file in files for choices in file.methods.values())
    assert len(presets.tuned_presets()) == entries


def objective(record):
    if record.spec.holdout:
        return max(holdout_scores(record.curves).items())[1]
    return record.selected("val")["val_accuracy"]


def test_each_short_preset_is_its_studys_best_or_its_start():
    trials = {record.spec.id: record for record in STORE.tuning.records()}
    assert min(record.spec.seed for record in trials.values()) >= 100
    registry = Registry()
    for (name, budget, dataset, backbone, recipe), choice in presets.tuned_presets().items():
        if budget != "short":
            continue
        method, study = registry[name], stored_study(choice.study)
        chosen, kind = study.trials[choice.best_trial], settings_class(method)
        records = [trials[key] for key in chosen.user_attrs["trial_ids"]]
        assert len(study.trials) == choice.trials
        encoders = {"dinov2-small"} if dataset == "all features" else set()
        assert {r.spec.backbone for r in records} == {backbone, *encoders}
        assert [
            (r.status, r.spec.method, r.spec.recipe, r.spec.dataset, r.spec.seed) for r in records
        ] == [
            ("ok", name, recipe, scored_on, seed)
            for scored_on in choice.datasets or [dataset]
            for seed in choice.seeds
        ]
        for record in (r for r in records if choice.serves_all or r.spec.dataset == dataset):
            assert bool(record.spec.holdout) == (choice.holdout_score is not None)
            tried = kind.model_validate(record.spec.settings)
            whole = tried.model_copy(update=choice.settings)
            shortened = method.at_length(whole, choice.length) if choice.length else {}
            assert dict(tried) == dict(whole) | shortened
        scores = [choice.holdout_score or choice.val_accuracy, fmean(map(objective, records))]
        assert scores == pytest.approx([chosen.value] * 2, abs=1e-6)
        may_keep_its_start = chosen.number == 0 and not choice.serves_all
        assert chosen.value == pytest.approx(study.best_value) or may_keep_its_start


@pytest.mark.parametrize("dataset", ["fmnist1", "fmnist2"])
@pytest.mark.parametrize("name", ["nnpu", "p3mix_e", "p3mix_c"])
def test_a_paper_preset_is_a_studys_best_on_the_authors_schedule(name, dataset):
    method, schedule = Registry()[name], {"epochs", "steps", "batch_size", "positives"}
    choice = presets.tuned_preset(method, "paper", dataset, "lenet5")
    study = stored_study(choice.study)
    best = {key: value for key, value in study.best_params.items() if key not in schedule}
    assert (choice.budget, choice.trials) == ("paper", len(study.trials))
    assert choice.settings == pytest.approx(best, rel=5e-3)  # presets keep three digits
    authors = presets.layers_for(method, "paper", "image", "lenet5", {}).settings
    default = presets.layers_for(method, "paper", "image", "lenet5", {}, dataset).settings
    assert dict(default) == dict(authors) | choice.settings


def test_the_groups_that_reports_know_are_the_registrys():
    assert groups() == {name: [k.name for k in Registry().expand([name])] for name in GROUPS}


def test_a_run_takes_the_shipped_trials_and_says_so(cli):
    require(Path("/usr/share/datasets/fashion-mnist").exists(), "dataset-fashion-mnist")
    grid = ("--methods", "all", "--datasets", "fmnist1", "--no-mlflow")
    assert "65 of these are precomputed" in cli("run", *grid, "--dry-run").out
    result = cli("run", *grid, "--reference")
    assert (
        "65 precomputed, 0 to run" in result.err,
        "precomputed by" in result.out,
    ) == (True, True)
    assert bench.load_trials().reference.tolist() == [True] * 65
    study = cli(
        "tune", "--methods", "cvir", "--datasets", "fmnist1", "--reference", "--dry-run"
    ).out
    assert (
        int(study.splitlines()[2].split()[1])
        == presets.tuned_preset(Registry()["nnpu"], "short", "fmnist1", "lenet5").trials
    )


def test_a_report_sets_the_baselines_beside_a_new_method(cli, here):
    theirs = [r for r in STORE.records() if (r.spec.method, r.spec.dataset) == ("nnpu", "fmnist2")]
    for record in (r for r in theirs if r.metadata.role == "preset" and not r.metadata.options):
        spec = record.spec.model_validate(record.spec.model_dump() | {"method": "mine"})
        metadata = record.metadata.model_copy(update={"title": "Mine"})
        Store(here / "results/runs").write(
            record.model_copy(update={"spec": spec, "metadata": metadata})
        )
    cli("report", "--reference")
    assert "except Mine." in Path("reports/latest/results-short.tex").read_text()
    trials = pd.read_csv("reports/latest/trials.csv")
    assert (set(trials.method), set(trials.dataset)) == ({"mine", *groups()["all"]}, {"fmnist2"})
    assert trials.reference.tolist() == (trials.method != "mine").tolist()

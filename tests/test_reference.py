"""The committed records, what is rendered from them, and today's code must agree."""

from helpers import ROOT
from matplotlib.figure import Figure

from bench import presets
from bench.api.settings import identity
from bench.plotting import render
from bench.registry import Registry
from bench.settings_file import read_settings
from bench.spec import CORE_REVISION
from bench.store import Store
from benchmarks import unmeasured

STORE = Store(ROOT / "results" / "reference")
RENDERED = ROOT / "reports" / "reference"


def test_the_rendered_report_is_that_of_the_records(cli, here, monkeypatch):
    # Figures differ with the plotting library's version, and saving them takes minutes.
    blank = render(Figure(figsize=(0.1, 0.1)))
    monkeypatch.setattr("bench.report.writer.render", lambda figure: blank)
    result = cli("report", "--results", STORE.root, "--out", here)
    assert (result.code, "damaged" in result.err) == (0, False)
    assert {path.name for path in here.iterdir()} == {path.name for path in RENDERED.iterdir()}
    for path in (path for path in here.iterdir() if path.suffix in (".tex", ".md", ".csv")):
        assert path.read_bytes() == (RENDERED / path.name).read_bytes(), "run `make reference`"


def test_the_list_of_what_is_unmeasured_is_current():
    assert unmeasured.PAGE.read_text("utf-8") == unmeasured.updated_page(), "run `make reference`"


def test_no_revision_or_preset_has_moved_past_its_records():
    records, registry = list(STORE.records()), Registry()
    assert records
    for record in records:
        spec, about, method = record.spec, record.about, registry[record.spec.method]
        assert (spec.core_revision, spec.method_revision) == (CORE_REVISION, method.revision)
        kind = "table" if spec.backbone.startswith("mlp") else "image"
        general = presets.targets_for(kind, spec.backbone, bool(spec.encoder_hash))
        tuned = presets.tuned_preset(method, about.budget, spec.dataset, spec.backbone)
        shipped = tuned.settings if tuned else {}
        untuned = spec.protocol == "pu" or "presets" in about.options
        targets, chosen = (general, {}) if untuned else ([*general, spec.dataset], shipped)
        today = presets.resolve(method, about.budget, targets, chosen | about.overrides)
        assert spec.settings == identity(today), spec


def test_each_tuned_preset_is_its_studys_best_on_validation_rows():
    tuned = read_settings(ROOT / "methods" / "tuned.toml").methods
    trials = list(STORE.tuning.records())
    assert min(record.spec.seed for record in trials) >= 100
    for method, choices in tuned.items():
        for dataset, choice in choices.items():
            study = [r for r in trials if (r.spec.method, r.spec.dataset) == (method, dataset)]
            (chosen,) = (r for r in study if choice.settings.items() <= r.spec.settings.items())
            scores = [r.selected("val")["val_accuracy"] for r in study if r.status == "ok"]
            assert len(study) == choice.trials
            assert chosen.selected("val")["val_accuracy"] == max(scores) == choice.val_accuracy

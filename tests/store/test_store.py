import json
import shutil

import numpy as np
import optuna
import pytest
from helpers import ROOT, close, make_record
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from bench.api import Settings, setting
from bench.core.errors import BenchError
from bench.core.spec import TrialSpec
from bench.engine.metrics import labeled_metrics, proxy_metrics
from bench.settings.fields import identity
from bench.store import Plan, Store
from bench.store.removal import remove_trials


def test_metrics_on_a_worked_example():
    found = labeled_metrics(np.array([3, 2, -1, 1, 0.5, -2]), np.array([1, 1, 1, 0, 0, 0]))
    del found["brier"], found["calibration_error"]
    assert found == pytest.approx(
        {
            **{"accuracy": 3 / 6, "precision": 2 / 4, "recall": 2 / 3, "f1": 4 / 7, "auc": 7 / 9},
            **{"average_precision": (1 + 1 + 3 / 5) / 3, "positive_rate": 4 / 6},
        }
    )


def test_proxy_criteria_on_a_worked_example():
    positive = np.array([0.95, 0.9, 0.8, 0.7, 0.4]) - 0.5
    unlabeled = np.array([0.92, 0.85, 0.75, 0.6, 0.35, 0.3, 0.2, 0.15, 0.1, 0.05]) - 0.5
    assert list(proxy_metrics(positive, unlabeled, 0.4).values()) == close([1.24, 0.8])


def test_the_four_rules_skip_the_warm_up_and_take_the_first_best():
    curves = {
        "val_accuracy": [1.0, 0.9, 0.9, 0.1, 0.1],
        "proxy_accuracy": [2.0, 0.1, 1.2, 0.1, 0.1],
        "accuracy": [1.0, 0.5, 0.6, 0.9, 0.7],
        "positive_rate": [0.3, 0.3, 0.3, 0.3, 0.0],
    }
    record = make_record(curves=curves, warmup_epochs=1)
    rules = ("val", "proxy", "oracle", "last")
    assert [record.selected_epoch(rule) for rule in rules] == [1, 2, 3, 4]
    assert [record.collapsed(rule) for rule in rules] == [False, False, False, True]


def test_every_part_of_a_spec_moves_its_id():
    spec = make_record().spec
    other = {bool: True, int: 77, str: "fp32", dict: {"epochs": 4}, type(None): 400, float: 0.5}
    choices = {
        "protocol": "pu",
        "labeling": "easy",
        "sampling": "one-sample",
        "holdout_rule": "val",
        "true_prior": 0.2,
        "recipe": "modern",
        "without": "schedule",
        "augmentations": "flip",
    }
    changed = [
        TrialSpec(**spec.model_dump() | {name: choices.get(name, other[type(value)])})
        for name, value in spec.model_dump().items()
    ]
    assert len({spec.id, *(each.id for each in changed)}) == len(TrialSpec.model_fields) + 1


def test_later_options_and_settings_leave_ids_alone_at_their_default():
    class LaterSpec(TrialSpec):
        noise: float = 0.0

    class LaterSettings(Settings):
        dropout: float = setting(0.0, "New.", added_later=True)

    spec = make_record().spec
    assert LaterSpec(**spec.model_dump()).id == spec.id
    assert LaterSpec(**spec.model_dump(), noise=0.1).id != spec.id
    assert identity(LaterSettings()) == identity(Settings())
    assert identity(LaterSettings(dropout=0.1)) != identity(Settings())


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:100],
        lambda text: text.replace("0.9,", "0.8,"),
        lambda text: "[]",
        lambda text: "",
    ],
)
def test_a_damaged_record_is_named_and_kept_aside(damage, cli, here):
    store, records = Store(here), [make_record(seed=0), make_record(seed=1)]
    for record in records:
        store.write(record)
    path = store.record_path(records[0].spec.id)
    path.write_text(damage(path.read_text()))
    assert f"{path} is damaged" in cli("status", "--results", here).err
    assert list(store.records()) == records[1:]
    store.write(records[0])
    assert store.read(records[0].spec.id) == records[0]
    assert path.with_suffix(".damaged").exists()


def test_a_newer_format_is_refused_and_not_taken_for_damage(tmp_path):
    store, record = Store(tmp_path), make_record()
    store.write(record)
    store.record_path(record.spec.id).write_text(json.dumps({"format": 99}))
    with pytest.raises(BenchError, match="newer pu-baselines"):
        store.read(record.spec.id)


def test_a_store_of_format_1_still_opens_whole(cli, here):
    """These files were written by the first release. Never regenerate them."""
    shutil.copytree(ROOT / "tests" / "stored" / "v1", here / "old")
    report = cli("report", "--results", "old")
    assert (report.code, "damaged" in report.err) == (0, False)
    assert "nnPU [π]" in report.out
    old = Store(here / "old")
    assert [len(list(kind)) for kind in (old.plans(), old.records(), old.tuning.records())] == [
        1,
        2,
        2,
    ]
    (journal,) = here.glob("old/tuning/studies/*.log")
    storage = JournalStorage(JournalFileBackend(str(journal)))
    assert len(optuna.load_study(study_name=None, storage=storage).trials) == 2
    settings = ("--settings", "old/tuning/settings.toml", "--budget", "smoke", "--dry-run")
    assert cli("run", "--methods", "nnpu", "--datasets", "digits", *settings).code == 0


def test_a_packed_store_reads_and_changes_like_a_loose_one(tmp_path):
    first, second, third = (make_record(seed=seed) for seed in range(3))
    for record in (first, second):
        Store(tmp_path).write(record)
    Store(tmp_path).write_plan("plan", Plan(trials=[first, second]))
    Store(tmp_path).pack()
    assert not list(tmp_path.rglob("*.json"))
    assert Store(tmp_path).read(first.spec.id, first.spec.dataset) == first

    redone = first.model_copy(update={"warnings": ["again"]})
    for record in (redone, third):
        Store(tmp_path).write(record)
    for _ in range(2):
        assert sorted(Store(tmp_path).records(), key=lambda r: r.spec.seed) == [
            redone,
            second,
            third,
        ]
        Store(tmp_path).pack()

    remove_trials(Store(tmp_path), {second.spec.id})
    assert {record.spec.seed for record in Store(tmp_path).records()} == {0, 2}
    assert [trial.spec for plan in Store(tmp_path).plans() for trial in plan.trials] == [first.spec]


def test_a_cut_off_pack_is_named(tmp_path):
    Store(tmp_path).write(make_record())
    Store(tmp_path).pack()
    (pack,) = tmp_path.glob("*.tar.xz")
    pack.write_bytes(pack.read_bytes()[:-40])
    with pytest.raises(BenchError, match=f"{pack.name} is damaged"):
        list(Store(tmp_path).records())

"""How plans and records combine when commands overlap or files are edited."""

from helpers import make_record

from bench.core.plotting import render
from bench.core.report_options import ReportOptions
from bench.report.outline import plan_sections
from bench.store import Plan, Store, Trial, View
from bench.store.contents import read_contents


def sections_of(folder, records, *plans):
    store = Store(folder)
    for record in records:
        store.write(record)
    for place, (listed, fields) in enumerate(plans):
        trials = [Trial(spec=each.spec, metadata=each.metadata) for each in listed]
        store.write_plan(f"{9 - place}", Plan(trials=trials, written=place, **fields))
    return plan_sections(read_contents(store), ReportOptions(full=True))


def first_column(section):
    return [str(row[0]) for row in section.tables[0].rows]


def test_marks_come_from_what_the_stored_trial_was_given(tmp_path):
    stored = [
        make_record("mine", seed=seed, metadata={"needs": ["support"], "plugin_hash": str(seed)})
        for seed in (0, 1)
    ]
    edited = [make_record("mine", seed=seed, metadata={"plugin_hash": "new"}) for seed in (0, 1)]
    (section,) = sections_of(tmp_path, stored, (edited, {}))
    assert first_column(section) == ["mine [†]"]
    assert "edited between seeds" in section.tables[0].notes.details[-1]


def test_a_trial_asked_for_in_two_ways_is_in_both_rows(tmp_path):
    tuned = make_record("vpu", metadata={"tuned": True})
    by_hand = make_record("vpu", metadata={"overrides": {"lr": 0.1}})
    (section,) = sections_of(tmp_path, [tuned], ([tuned], {}), ([by_hand], {}))
    assert first_column(section) == ["vpu (lr=0.1)", "vpu (tuned)"]
    assert len(read_contents(Store(tmp_path)).entries) == 1


def test_an_edited_experiment_shows_its_newest_view_and_grid(tmp_path):
    records = [make_record(name) for name in "abc"]
    plans = [
        ([record], {"name": "e", "source": source, "view": View(title=title)})
        for record, source, title in zip(records, ("old", "new", "new"), "xyz", strict=True)
    ]
    section = sections_of(tmp_path, records, *plans)[-1]
    assert (section.title, first_column(section)) == ("z", ["b", "c"])


def test_a_sweeps_figure_shows_its_gaps_and_names_never_collide(tmp_path):
    def point(gamma, seed, **fields):
        metadata = {"role": "sweep", "swept": gamma}
        return make_record(
            "a", seed=seed, spec={"settings": {"g": gamma}}, metadata=metadata, **fields
        )

    failed = {"status": "failed", "error": "Diverged"}
    records = [point(1, 0), point(1, 1), point(2, 0, **failed), point(3, 0), point(3, 1, **failed)]
    view = View(kind="sensitivity")
    plans = [(records, {"name": "e", "param": param, "view": view}) for param in "gh"]
    first, second = sections_of(tmp_path, records, *plans)
    figure = first.plots[0].draw()
    assert (first.plots[0].name, second.plots[0].name) == ("e", "e-2")
    assert "a on fmnist1, g = 2: seed 0 failed" in first.plots[0].caption
    assert str(figure.axes[0].lines[0].get_ydata()) == "[90. nan 90.]"
    assert figure.axes[0].collections[-1].get_offsets().compressed().tolist() == [3, 90]
    assert render(figure).files["pdf"].startswith(b"%PDF")


def test_datasets_whose_names_look_alike_keep_their_own_files(tmp_path):
    (section,) = sections_of(tmp_path, [make_record(dataset=name) for name in ("a_b", "a-b")])
    for parts in (section.tables, section.plots):
        assert len({part.name for part in parts}) == len(parts) > 2


def test_figures_carry_the_caveats_of_the_data(tmp_path):
    (section,) = sections_of(tmp_path, [make_record(metadata={"data_caveat": "it is a sample"})])
    assert ["it is a sample" in plot.caption for plot in section.plots] == [True, True]


def test_a_report_overwrites_no_file_of_the_users(cli, here):
    Store(here / "store").write(make_record())
    (here / "trials.csv").write_text("mine")
    result = cli("report", "--results", "store", "--out", ".")
    assert (result.code, "trials.csv is not from an earlier report" in result.err) == (2, True)
    assert [path.read_text() for path in here.glob("*.*")] == ["mine"]

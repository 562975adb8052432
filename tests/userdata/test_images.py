"""Every usual layout of images is a list of files, in which related images stay on one side."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bench.core.errors import BenchError
from bench.core.reading_options import BenchmarkReading, LabelReading, Parsing, Reading
from bench.core.run_options import RunOptions
from bench.datasets.builtin import DATASETS
from bench.datasets.decoded import open_decoded
from bench.datasets.tasks import whole_names
from bench.userdata.benchmark import image_dataset
from bench.userdata.benchmark.importing import import_own
from bench.userdata.examples import examples_of_pair, read_examples
from bench.userdata.images import copies
from bench.userdata.new_rows import new_rows

pytestmark = pytest.mark.usefixtures("here")


def write(paths, alike=None, seed=0):
    """Write noise whose first pixel numbers the file. Files with one value in `alike` are close."""
    rng = np.random.default_rng(seed)
    bases = rng.integers(40, 216, (len(paths), 8, 8)).repeat(4, 1).repeat(4, 2)
    for number, path in enumerate(map(Path, paths)):
        pixels = bases[number if alike is None else alike[number]] + rng.integers(-30, 30, (32, 32))
        pixels[0, 0] = number
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(path)
    return paths


def names(pattern, count=60):
    """Fill in each file's class, its subject (of five files) and its number."""
    return [
        pattern.format(c=("well", "ill")[n // 5 % 2], s=f"p{n // 5}", n=f"i{n:02}")
        for n in range(count)
    ]


def imported(dataset, **options):
    return open_decoded(import_own(dataset, BenchmarkReading(**options))[1].hash)


def numbers(x):
    return x[:, 0, 0, 0].astype(int)


def subjects_on_both_sides(data):
    return set(numbers(data.train_x) // 5) & set(numbers(data.test_x) // 5)


def examples(path, **options):
    return read_examples(Path(path), LabelReading(**options))


def positives(found):
    return sorted(numbers(found.x)[found.labels == 1])


ILL = [n for n in range(60) if n // 5 % 2]


@pytest.mark.parametrize(
    ("pattern", "options"),
    [
        ("d/{c}/{s}/{n}.png", {}),
        ("d/scans/{c}/{s}/day1/{n}.png", {}),
        ("d/{c}/{s}/{n}.png", {"group": "folder2"}),
        ("d/{s}/{c}/{n}.png", {"label": "folder2"}),
    ],
)
def test_a_subjects_folder_stays_on_one_side(pattern, options):
    write(names(pattern))
    data = imported("d:ill", **options)
    assert not subjects_on_both_sides(data)
    assert len(set(data.train_groups)) == len(data.train_x) / 5
    assert (data.train_classes == 1).tolist() == np.isin(numbers(data.train_x), ILL).tolist()
    assert len(set(examples("d", positive="ill", **options).groups)) == 12


def test_a_few_subfolders_may_be_subjects_or_kinds():
    write(names("d/{c}/{s}/{n}.png", 40))
    with pytest.raises(BenchError, match="one subject, such as a patient"):
        imported("d:ill")
    assert imported("d:ill", trust="folder2").train_groups is None


def test_near_copies_stay_on_one_side():
    write(names("d/{c}/{n}.png"), np.arange(60) // 5)
    assert not subjects_on_both_sides(imported("d:ill"))
    found = examples("d", positive="ill")
    assert pd.Series(numbers(found.x) // 5).groupby(found.groups).nunique().tolist() == [1] * 12
    assert len(set(examples("d", positive="ill", trust="file").groups)) == 60


def test_a_class_of_images_that_all_look_alike_is_no_set_of_copies():
    write(names("d/{c}/{n}.png"), [5 if n in ILL else n for n in range(60)])
    assert len(set(examples("d", positive="ill").groups)) == 60


def test_near_copies_are_found_without_comparing_all_pairs(monkeypatch):
    monkeypatch.setattr(copies, "LEAF_ROWS", 100)
    rng = np.random.default_rng(0)
    x = np.tile(rng.normal(size=(500, 40)), (2, 1)) + rng.normal(0, 0.1, (1000, 40))
    (key,), _ = copies.copy_keys(x.astype(np.float32), np.arange(1000) % 2 == 0)
    assert pd.factorize(key)[0].tolist() == [*range(500)] * 2


def test_copies_of_test_images_are_named_and_left_out(fresh_cache):
    files = write(names("d/train/{c}/{n}.png"))
    for folder in ("well", "ill"):
        Path("d/test", folder).mkdir(parents=True)
    shutil.copy(files[0], "d/test/well/same.png")
    Image.open(files[5]).save("d/test/ill/compressed.jpg", quality=60)
    Image.open(files[6]).resize((50, 50)).point(lambda v: 0.8 * v).save("d/test/ill/darker.png")
    data = imported("d/train:ill", test="d/test")
    assert set(range(60)) - set(numbers(data.train_x)) == {0, 5, 6}
    (listed,) = fresh_cache.glob("left-out/*.csv")
    pairs = pd.read_csv(listed).map(lambda path: Path(path).stem).to_numpy().tolist()
    assert sorted(pairs) == [["i00", "same"], ["i05", "compressed"], ["i06", "darker"]]
    assert len(imported("d/train:ill", test="d/test", trust="d/test").train_x) == 60


def test_a_folder_gives_the_same_dataset_as_its_arrays():
    files = write(names("d/{c}/{n}.png"))
    for file in files:
        Image.open(file).crop((0, 0, 12, 12)).save(file)
    np.savez("d.npz", x=[np.asarray(Image.open(f)) for f in files], y=np.isin(range(60), ILL))
    assert imported("d:ill").hash == imported("d.npz").hash


def test_copies_of_test_images_are_left_out_of_arrays():
    x, y = (
        np.random.default_rng(0).integers(250, size=(40, 8, 8), dtype=np.uint8),
        np.arange(40) % 2,
    )
    np.savez("d.npz", x=x, y=y, x_test=x[:4] + 3, y_test=y[:4])
    assert len(imported("d.npz").train_x) == 36
    with pytest.raises(BenchError, match=r"group.* does not apply"):
        imported("d.npz", group="patient")


@pytest.mark.parametrize("parts", ["train val test", "seg_train seg_pred Testing"])
def test_folders_of_training_and_test_images(parts):
    train, _, test = parts = parts.split()
    write([f"d/{parts[n % 3]}/{name}" for n, name in enumerate(names("{c}/{n}.png"))])
    data = imported("d:ill")
    assert sorted(numbers(data.test_x)) == list(range(2, 60, 3))
    assert data.hash == imported(f"d/{train}:ill", test=f"d/{test}").hash


@pytest.mark.parametrize("cell", ["images/{n}.png", "images\\{n}.png", "{n}.png"])
def test_a_table_of_paths_is_read_as_its_images(cell):
    write(names("d/images/{n}.png"))
    table = {"image": names(cell), "age": range(60), "label": np.isin(range(60), ILL)}
    pd.DataFrame(table | {"patient": names("{s}")}).to_csv("d/labels.csv", index=False)
    assert not subjects_on_both_sides(imported("d/labels.csv", group="patient"))
    found = examples("d/labels.csv")
    assert positives(found) == ILL
    assert "and not age, patient" in " ".join(found.notes)
    ((ids, inputs),) = new_rows(Path("d/labels.csv"), found.features, "image", Parsing())
    assert ids.tolist() == found.ids.tolist() == names(cell)
    assert np.array_equal(inputs.dense, found.x)
    assert examples("d/labels.csv", ignore="image").x.ndim == 2
    Path("d/images/i30.png").unlink()
    with pytest.raises(BenchError, match=r"line 32: .*i30\.png', which is not a file"):
        examples("d/labels.csv")


def test_a_column_whose_images_share_a_label_is_their_subject():
    table = {"image": write(names("{n}.png", 150)), "who": names("{s}", 150)}
    pd.DataFrame(table | {"label": names("{c}", 150)}).to_csv("d.csv", index=False)
    assert not subjects_on_both_sides(imported("d.csv:ill"))


@pytest.mark.parametrize(
    ("header", "line"),
    [("", "{}.png"), ("", "d/{}.png"), ("", "{}"), ("file\n", "{}.png"), ("name,by\n", "{}.png,A")],
)
def test_a_flat_folder_with_a_list_of_positives(header, line):
    write(names("d/{n}.png"))
    Path("known.csv").write_text(header + "\n".join(line.format(f"i{n:02}") for n in ILL))
    found = examples("d", positives="known.csv")
    assert positives(found) == ILL
    assert found.ids.tolist() == names("{n}.png")


def test_positives_in_a_folder_of_their_own():
    write(names("{c}/{n}.png"))
    assert positives(examples("well", positives="ill")) == ILL
    assert positives(examples_of_pair(Path("ill"), Path("well"), Reading())) == ILL


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "patient"}, "column for .*group"),
        ({"id": "name"}, "column for .*id"),
        ({"label": "outcome"}, "column for .*label"),
        ({"numeric": "file"}, "numeric.* does not apply"),
        ({"sheet": "First"}, "sheet.* does not apply"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(options, message):
    write(names("d/{c}/{n}.png", 40))
    with pytest.raises(BenchError, match=message):
        imported("d:ill", **options)
    with pytest.raises(BenchError, match=message):
        examples("d", positive="ill", **options)


@pytest.mark.parametrize("wanted", ["HER2+", "a,b", "a, b", "HER2++a,b", "1:2", "a,b+c,b"])
def test_any_class_can_be_named(wanted):
    classes = ["HER2+", "HER2-", "a,b", "a, b", "1:2", "c,b"]
    write([f"d/{name}/{n}.png" for name in classes for n in range(20)])
    chosen = [name for name in classes if name in wanted]
    expected = [n for n in range(120) if classes[n // 20] in chosen]
    pieces = RunOptions(datasets=f"d:{wanted}, digits").datasets
    assert whole_names(pieces, DATASETS) == [f"d:{wanted}", "digits"]
    data = imported(f"d:{wanted}")
    x, y = np.vstack([data.train_x, data.test_x]), np.append(data.train_classes, data.test_classes)
    assert sorted(numbers(x)[y == 1]) == expected
    others = ",".join(name for name in classes if name not in chosen)
    assert positives(examples("d", positive=",".join(chosen), unlabeled=others)) == expected


def test_a_long_list_of_classes_is_run_reported_and_tuned(cli):
    classes = [f"Tomato, two-spotted spider mite {n}" for n in range(30)]
    write([f"d/{name}/{n}.png" for name in classes for n in range(4)])
    dataset = f"d:{'+'.join(sorted(classes[:22]))}"
    quick = ("--seeds", 1, "--budget", "smoke", "--no-mlflow", "--debug")
    assert cli("run", "--methods", "logistic", "--datasets", dataset, *quick).code == 0
    assert cli("report").code == 0
    assert Path("reports/latest/index.html").exists()
    assert (
        cli("tune", "--methods", "logistic", "--datasets", dataset, "--trials", 1, *quick).code == 0
    )


def test_too_many_pixels_and_a_name_that_is_not_utf8(monkeypatch):
    files = write(names("d/{c}/{n}.png", 10))
    monkeypatch.setattr(image_dataset, "MAX_BYTES", 5000)
    with pytest.raises(BenchError, match="Use a random sample"):
        imported("d:ill")
    Path(files[0]).rename("d/ill/caf\udce9.png")
    with pytest.raises(BenchError, match=r"caf\\xe9.png is not UTF-8"):
        imported("d:ill")


def test_linked_folders_are_read_and_clutter_is_not():
    write([*names("d/{c}/{n}.png", 10), "more/a.png", "d/ill/._a.png", "d/preview.png"])
    Path("d/ill/more").symlink_to(Path("more").absolute())
    data = imported("d:ill")
    assert sorted(numbers(np.vstack([data.train_x, data.test_x]))) == list(range(11))

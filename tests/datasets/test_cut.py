import numpy as np
import pytest

from bench.datasets.cut import cut_down
from bench.datasets.decoded import CachedDataset, open_decoded, store_decoded
from bench.datasets.formats.raw import Part, Raw


def table(training, test, group_size=1, copies=1):
    """Every tenth row is positive. A row's one cell is its number, which its copies share."""
    numbers = np.arange(training + test) // copies
    whole = Part(numbers[:, None].astype(np.float32), (numbers % 10 == 0).astype(int))
    groups = numbers[:training] // group_size if group_size > 1 else None
    train = Part(whole.x[:training], whole.classes[:training], groups)
    return CachedDataset(store_decoded(Raw((train,), (whole[training:],))), "", "")


def cut(whole, *sizes):
    data = open_decoded(cut_down(whole, *sizes).hash)
    return data, data.train_x.ravel().astype(int), data.test_x.ravel().astype(int)


def test_a_large_table_keeps_exactly_so_many_rows_of_each_class():
    data, train, test = cut(table(2000, 1000), 600, 300)
    assert np.bincount(data.train_classes).tolist() == [540, 60]
    assert np.bincount(data.test_classes).tolist() == [270, 30]
    assert train.max() < 2000 <= test.min()


def test_a_small_table_is_split_in_the_same_proportion_and_keeps_its_test_rows():
    data, train, test = cut(table(480, 120), 6000, 3000)
    assert (len(train), len(test), data.test_classes.sum()) == (400, 200, 20)
    assert sorted([*train, *test]) == list(range(600))
    assert set(range(480, 600)) <= set(test)


@pytest.mark.parametrize(("group_size", "copies"), [(8, 1), (1, 4)])
def test_groups_and_copies_stay_on_one_side(group_size, copies):
    _, train, test = cut(table(480, 120, group_size, copies), 6000, 3000)
    assert len(test) > 180
    assert not set(train // group_size) & set(test // group_size)


def test_copies_that_share_an_identity_still_share_one():
    first, second = (
        cut_down(CachedDataset(table(rows, 50).hash, "", "", "same"), 60, 30) for rows in (90, 100)
    )
    assert first.identity == second.identity != "same"
    assert first.hash != second.hash

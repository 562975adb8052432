"""Groups that the user gives keep their rows together, in every form of the data."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bench.core.errors import BenchError
from bench.core.reading_options import Reading
from bench.userdata.examples import examples_of_pair

X = np.random.default_rng(0).random((60, 1, 4, 4))
FLAT = X.reshape(60, -1)


@pytest.mark.parametrize("x", [X, FLAT, sparse.csr_array(FLAT)], ids=["images", "table", "sparse"])
def test_given_groups_stay_together(x):
    examples = examples_of_pair(x[:30], x[30:], Reading(), np.arange(60) // 3)
    assert examples.groups.tolist() == (np.arange(60) // 3).tolist()


@pytest.mark.parametrize(("named", "missing"), [(7, np.nan), ("Ann", None), ("Ann", pd.NA)])
def test_rows_with_no_group_are_not_one_group(named, missing):
    groups = pd.Series([named] * 3 + [missing] * 57)
    examples = examples_of_pair(FLAT[:30], FLAT[30:], Reading(), groups)
    assert np.bincount(examples.groups).tolist() == [3] + [1] * 57


def test_a_group_column_is_refused_where_there_are_no_columns():
    matrix = sparse.csr_array(FLAT)
    with pytest.raises(BenchError, match="no column"):
        examples_of_pair(matrix[:30], matrix[30:], Reading(group="patient"))

"""Tables whose classes overlap."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from bench.api import Dataset
from bench.core.errors import BenchError
from bench.core.files import decode
from bench.data.plugin_files import files_in

HIDDEN, DIAGNOSED = 1, 2
DIABETIC_GLYCOHAEMOGLOBIN = 6.5
# The share of subscribers in UCI's whole table.
SUBSCRIBED = 5289 / 45_211
YES_OR_NO, NUMBER = "yes|no", r"[\d.]+"


def _read(path: Path, needed: dict[str, str]) -> Any:
    """Also as a spreadsheet saves it again. `needed` has patterns of names, and of their cells."""
    import pandas as pd  # slow to import

    # No cell of these tables holds a separator, and some copies put whole lines in quotes.
    text = "".join(decode([path.read_bytes()], "latin-1")).replace('"', "")
    separator = max(",;\t", key=text.partition("\n")[0].count)
    decimal = "." if separator == "," or re.search(r"\d\.\d", text) else ","
    frame = pd.read_csv(io.StringIO(text), sep=separator, decimal=decimal, skipinitialspace=True)
    frame = frame.dropna(how="all").rename(columns=str.strip)
    for names, cells in needed.items():
        found = frame.columns[frame.columns.str.fullmatch(names, case=False)]
        if found.empty or not frame[found[0]].map(str).str.fullmatch(cells, case=False).all():
            raise BenchError(
                f"{path} is not the published table: its column {names.replace('|', ' or ')} is "
                "absent, or holds other values. Copy the file again."
            )
        frame = frame.rename(columns={found[0]: names.partition("|")[0]})
    return frame


class Nhanes(Dataset):
    """A diagnosis or a treatment is the label, and the blood test finds the positives without."""

    name, title, metric = "nhanes", "NHANES", "auc"
    positive, labeled_class = (HIDDEN, DIAGNOSED), DIAGNOSED
    files, home = ("nhgh.tsv",), "https://hbiostat.org/data/"

    def train(self) -> Any:
        frame, classes, tested = self._rows()
        return frame[~tested], classes[~tested]

    def test(self) -> Any:
        """Only the undiagnosed: finding a known case again shows nothing."""
        frame, classes, tested = self._rows()
        return frame[tested & (classes != DIAGNOSED)], classes[tested & (classes != DIAGNOSED)]

    def _rows(self) -> Any:
        frame = _read(
            self.folder / self.files[0], dict.fromkeys(("seqn", "dx", "tx", "gh"), NUMBER)
        )
        is_known, is_high = frame.dx + frame.tx > 0, frame.gh >= DIABETIC_GLYCOHAEMOGLOBIN
        classes = np.select([is_known, is_high], [DIAGNOSED, HIDDEN], 0)
        # Half, since the whole survey has fewer than 150 undiagnosed cases.
        return (
            frame.drop(columns=["seqn", "dx", "tx", "gh"]),
            classes,
            (frame.seqn % 2 == 0).to_numpy(),
        )


class Telco(Dataset):
    name, title, metric = "telco", "Telco churn", "auc"
    files, home = ("telco.csv",), "https://github.com/IBM/telco-customer-churn-on-icp4d"

    def train(self) -> Any:
        frame = _read(self.folder / self.files[0], {"Churn": YES_OR_NO})
        frame = frame.drop(columns=frame.filter(regex="(?i)^customerID$").columns)
        return frame, (frame.pop("Churn").str.lower() == "yes").to_numpy(int)


class Bank(Dataset):
    """UCI's table, or a balanced extract of it, which is thinned to the campaign's own rate."""

    name, title, metric = "bank", "Bank marketing", "auc"
    files = ("bank-full.csv or bank.csv",)  # in UCI's archive, bank.csv is a tenth of the rows
    home = "https://archive.ics.uci.edu/dataset/222/bank+marketing"

    def train(self) -> Any:
        (path,) = files_in(type(self), self.folder)
        frame = _read(path, {"y|deposit": YES_OR_NO})
        frame = frame.sort_values(list(frame), ignore_index=True)
        subscribed = (frame.pop("y").str.lower() == "yes").to_numpy()
        step = max(1, round(subscribed.sum() / (~subscribed).sum() * (1 - SUBSCRIBED) / SUBSCRIBED))
        kept = ~subscribed | (subscribed.cumsum() % step == 0)
        return frame[kept], subscribed[kept].astype(int)

"""Film reviews, of which the favourable ones are positive (Maas et al., 2011)."""

from typing import Any

import numpy as np

from bench.api import Dataset, NamedTask
from bench.backbones import MODERN_FOR_TABLES
from bench.datasets.formats.raw import damaged


class Imdb(Dataset):
    """The reviews that have a rating. The 50,000 without one are left out."""

    name, title, metric = "imdb", "IMDb", "auc"
    named_tasks = (NamedTask("imdb_rare", "IMDb (5%)", (1,), true_prior=0.05),)
    backbone, modern_backbone, text_encoder = "mlp3", MODERN_FOR_TABLES, "minilm"
    files, usual_folders = ("train/neg", "train/pos", "test/neg", "test/pos"), ("aclImdb", "")
    home, official_rows = "https://ai.stanford.edu/~amaas/data/sentiment/", (25_000, 25_000)
    downloads = {f"{home}aclImdb_v1.tar.gz": "7c2ac02c03563afcf9b574c7e56c153a"}

    def train(self) -> Any:
        return self._reviews("train")

    def test(self) -> Any:
        return self._reviews("test")

    def _reviews(self, split: str) -> Any:
        import pandas as pd  # slow to import

        sides = [sorted((self.folder / split / side).glob("[0-9]*.txt")) for side in ("neg", "pos")]
        reviews = []
        for path in (*sides[0], *sides[1]):
            try:
                reviews.append(path.read_text("utf-8").replace("<br />", " "))
            except UnicodeDecodeError as error:
                raise damaged(path, error) from error
        return pd.DataFrame({"review": reviews}), np.repeat([0, 1], list(map(len, sides)))

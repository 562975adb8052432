"""Built-in datasets that use the plugin interface."""

from bench.api import Dataset
from bench.datasets.newsgroups import Newsgroups
from bench.datasets.species import Species
from bench.datasets.tables import Bank, Nhanes, Telco

DATASETS: dict[str, type[Dataset]] = {
    kind.name: kind for kind in (Nhanes, Telco, Bank, Newsgroups, Species)
}

"""From a name to a task, which is a dataset with some of its classes called positive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.api import Dataset, NamedTask
from bench.core.errors import BenchError, option, unknown
from bench.core.spec import OWN_PREFIX, digest
from bench.core.text import split_names
from bench.datasets.builtin import DATASETS, STANDARD_TASKS
from bench.datasets.formats.folders import plain

Datasets = Mapping[str, type[Dataset]]
LONGEST_TITLE = 80


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    source: str  # the name of its `Dataset`; empty for a user's own file
    positive: tuple[int, ...]
    labeled: int | None = None  # where the papers depart from the protocol's count
    metric: str = "accuracy"
    labeled_class: int | None = None  # its rows have real labels
    member: str = ""  # which of its family's `tasks` it is
    region: str = ""  # within its family
    hash: str = ""  # of its classes, unless its name fixes them
    true_prior: float | None = None  # to which its rows are thinned

    @property
    def order(self) -> int:
        return [*STANDARD_TASKS, self.name].index(self.name)


def get_task(name: str, datasets: Datasets = DATASETS) -> Task:
    """Return the task that a name stands for, without reading any data.

    Beside plain names there are FAMILY:TASK, and SOURCE:0+3+5 with classes by number or by name.
    """
    source, colon, part = (name, "", "") if name in datasets else name.partition(":")
    if task := named_tasks(datasets).get(name):
        return task
    if source not in datasets:
        if name.startswith(OWN_PREFIX):  # its rows are stored as classes 0 and 1
            title = name.removeprefix(OWN_PREFIX)
            if len(title) > LONGEST_TITLE:  # a long list of classes would swamp a table
                title = f"{title[: LONGEST_TITLE // 2]}... ({digest(name)[:4]})"
            return Task(name, title, "", (1,))
        if tables := [key.partition(":")[2] for key in collection(source, datasets)]:
            raise BenchError(
                f"'{name}' is not among the tables of {source} whose positive classes are set: "
                f"{', '.join(tables)}. For another, download its file, and run it as "
                f"FILE:POSITIVE_CLASS with {option('label', 'target')}."
            )
        runnable = [key for key, kind in datasets.items() if colon or len(kind.positive)]
        raise unknown("dataset", source, dict.fromkeys([*named_tasks(datasets), *runnable]))
    kind = datasets[source]
    if colon and not is_family(kind):
        return _with_classes(kind, part)
    positive = kind.positive.get(part, ()) if isinstance(kind.positive, Mapping) else kind.positive
    if not len(positive):
        hints = [task.name for task in kind.named_tasks]
        hints += [f"{name}:0+3+5"] if kind.class_names else []
        advice = f"Try {', '.join(hints)}." if hints else "Give the dataset its `positive` classes."
        raise BenchError(f"'{name}' does not say what is positive. {advice}")
    return _task(kind, NamedTask(name, part or vars(kind).get("title") or name, positive), part)


def named_tasks(datasets: Datasets) -> dict[str, Task]:
    tasks: dict[str, Task] = {}
    for kind in datasets.values():
        for named in kind.named_tasks:
            if named.name in tasks or datasets.get(named.name, kind) is not kind:
                raise BenchError(f"Two tasks are named '{named.name}'. Rename that of {kind.name}.")
            tasks[named.name] = _task(kind, named)
    return tasks


def collection(name: str, datasets: Datasets) -> list[str]:
    """Return the datasets named NAME:TABLE. Unlike a family's tasks, they share no file."""
    return [key for key in datasets if key.startswith(f"{name}:")]


def is_family(kind: type[Dataset]) -> bool:
    return kind.tasks is not Dataset.tasks


def is_path(dataset: str, datasets: Datasets) -> bool:
    """Tell whether it names a user's file. A dataset's name wins, so `./digits` is the folder."""
    source = dataset.partition(":")[0]
    if source in datasets or collection(source, datasets) or dataset in named_tasks(datasets):
        return False
    return "." in dataset or "/" in dataset or _exists(source)


def own_parts(dataset: str) -> tuple[Path, str]:
    """Split PATH:CLASSES after the longest path that exists, since either may hold a colon."""
    for end in reversed([place for place, sign in enumerate(f"{dataset}:") if sign == ":"]):
        if _exists(dataset[:end]):
            return Path(dataset[:end]), dataset[end + 1 :]
    return Path(dataset.rpartition(":")[0] or dataset), ""


def whole_names(pieces: Sequence[str], datasets: Datasets) -> list[str]:
    """Rejoin a list that was cut at a comma within the name of a user's class."""
    names: list[str] = []
    for piece in pieces:
        source = piece.strip().partition(":")[0]
        is_known = source in {*datasets, *named_tasks(datasets)} or collection(source, datasets)
        follows_a_class = names and is_path(names[-1], datasets) and own_parts(names[-1])[1]
        if follows_a_class and not (is_known or _exists(own_parts(piece.strip())[0])):
            names[-1] += f",{piece}"
        else:
            names.append(piece.strip())
    return list(dict.fromkeys(names))


def _exists(path: str | Path) -> bool:
    try:
        return Path(path).exists()
    except OSError:  # a long list of classes is too long for a file's name
        return False


def get_source(name: str, datasets: Datasets = DATASETS) -> type[Dataset]:
    """Return the dataset of this name, or the one that has a task of this name."""
    task = named_tasks(datasets).get(name)
    if not task and name not in datasets:
        raise unknown("source", name, datasets)
    return datasets[task.source if task else name]


def _task(kind: type[Dataset], named: NamedTask, member: str = "", is_fixed: bool = False) -> Task:
    """Build a task. Its classes count in a trial's id if an edit could change them."""
    positive = tuple(map(int, named.positive))
    if kind.labeled_class not in (None, *positive):
        raise BenchError(f"{named.name} must count class {kind.labeled_class}, which is labeled.")
    is_fixed = is_fixed or named.name in STANDARD_TASKS
    classes_hash = "" if is_fixed else digest([sorted(positive), kind.labeled_class])
    return Task(
        named.name,
        named.title,
        kind.name,
        positive,
        named.labeled,
        kind.metric,
        kind.labeled_class,
        member,
        hash=classes_hash,
        true_prior=named.true_prior,
    )


def _with_classes(kind: type[Dataset], words: str) -> Task:
    if not kind.class_names:
        raise BenchError(f"{kind.name} has no tasks and no `class_names`. Leave out ':{words}'.")
    positive = sorted(
        {_class_index(kind, word) for word in split_names(words, "+", kind.class_names)}
    )
    if not positive:
        raise BenchError(f"Name the positive classes after the colon, as in {kind.name}:0.")
    if len(positive) == len(kind.class_names):
        raise BenchError(f"'{kind.name}:{words}' makes every class positive. Leave one out.")
    name = f"{kind.name}:{'+'.join(map(str, positive))}"
    return _task(kind, NamedTask(name, name, positive), is_fixed=kind.labeled_class is None)


def _class_index(kind: type[Dataset], word: str) -> int:
    names = kind.class_names
    if word.isdecimal() and int(word) < len(names):
        return int(word)
    if word in names:  # HER2+ and HER2- differ only in a sign
        return list(names).index(word)
    for index, name in enumerate(names):
        if plain(name) == plain(word) and "-" not in word[:1]:
            return index
    raise unknown(f"{kind.name} class (0 to {len(names) - 1})", word, names)


TASKS = named_tasks(DATASETS)

"""The base class of datasets. The built-in ones are subclasses too."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple


class NamedTask(NamedTuple):
    """A choice of positive classes that runs under a name of its own, such as `fmnist1`."""

    name: str
    title: str
    positive: Sequence[int]
    labeled: int | None = None  # the number of labeled positives, in place of the protocol's
    true_prior: float | None = None  # the rows are thinned until this share is positive


class Dataset:
    """Rows with their classes, of which the protocol hides all but some positives'.

    A subclass needs only a `name` and `train`.
    """

    name: ClassVar[str]
    title: ClassVar[str] = ""

    # The positive classes. A family may map each of its `tasks` to its own. With none, a run must
    # choose one of `named_tasks`, or list the classes.
    positive: ClassVar[Sequence[int] | Mapping[str, Sequence[int]]] = (1,)
    class_names: ClassVar[Sequence[str]] = ()  # with these, NAME:0+3 and NAME:cat+dog are tasks
    named_tasks: ClassVar[Sequence[NamedTask]] = ()
    # Real labels: the training rows of this class, one of `positive`, are P, and no others are.
    labeled_class: ClassVar[int | None] = None
    metric: ClassVar[str] = "accuracy"  # what tables show

    backbone: ClassVar[str] = ""  # usually mlp6 for a table, and lenet5 for images
    modern_backbone: ClassVar[str] = ""  # in its place under the modern recipe
    # What the modern recipe may do to its images: any of flip, shift, colour and cutout.
    # Without flip here, no method's own views flip them either, under any recipe.
    augmentations: ClassVar[Sequence[str]] = ("shift",)
    text_encoder: ClassVar[str] = ""  # for a DataFrame's columns of text

    # The files or folders that it reads. In "a.csv or b.csv" either will do, and the first wins.
    files: ClassVar[Sequence[str]] = ()
    home: ClassVar[str] = ""  # where to get them
    # Addresses, each with its MD5 or SHA-256, that give the `files`. Archives are unpacked.
    # An address that does not end in its file's name can be given one, as in ADDRESS#data.zip.
    downloads: ClassVar[Mapping[str, str]] = {}
    # Where they are looked for, under the data folder and under its subfolder NAME. These are glob
    # patterns, and an empty one is that folder itself.
    usual_folders: ClassVar[Sequence[str]] = ("", "*", "*/*")
    system_folder: ClassVar[Path | None] = None  # where an operating system's package puts them
    # Read the files only once, until they or the plugin's code change. This is for arrays that
    # depend on nothing else.
    is_cached: ClassVar[bool] = False

    # A copy that differs from these is used with a warning, which tables repeat.
    checksums: ClassVar[Mapping[str, str]] = {}  # by file name; "a" also stands for a gzipped a.gz
    official_rows: ClassVar[tuple[int, int] | None] = None  # the training and the test rows
    caveat = ""  # any other difference, which `train` may set: "it has half of the rows"

    def __init__(self, folder: Path = Path(), task: str = "") -> None:
        """`folder` holds the `files`. `task` is one of `tasks`, if it has any."""
        self.folder, self.task = folder, task

    @classmethod
    def find_files(cls, folder: Path) -> list[Path]:
        """Return the files of the copy in a folder, or none. Override it to take other forms."""
        choices = ([folder / name for name in names.split(" or ")] for names in cls.files)
        found = [path for paths in choices if (path := next(filter(Path.exists, paths), None))]
        return found if len(found) == len(cls.files) else []

    @classmethod
    def recognises(cls, files: list[Path]) -> bool:
        """Tell whether files that lie directly in the data folder are not another dataset's."""
        return True

    @cached_property
    def found_files(self) -> list[Path]:
        """What `find_files` finds in `folder`."""
        return self.find_files(self.folder)

    def tasks(self) -> Mapping[str, str]:
        """Return a family's tasks, each with its region or kind. NAME:TASK runs one, NAME all."""
        return {}

    def subsets(self) -> Mapping[str, Sequence[str]]:
        """Return further lists of tasks that NAME:LIST runs, beside one for each region."""
        return {}

    def train(self) -> Any:
        """Return a pair of rows and classes, or a torch dataset of such pairs. Class -1 is unknown.

        Rows are a matrix, a DataFrame, or images as bytes or as floats from 0 to 1.
        """
        raise NotImplementedError(f"{type(self).__name__} must define `train`.")

    def test(self) -> Any:
        """Return the test rows in the same form. With none, a fixed fifth of `train` is tested."""
        return None

    def train_groups(self) -> Any:
        """Return a key for each row of `train`, such as its patient.

        Rows with one key, and copies of a row, then stay on one side of every split.
        """
        return None

    def copy_identity(self) -> str:
        """Return a text that all equivalent copies share, such as their rows' file names.

        Trial ids then follow this text instead of the content, and the rows keep their order. It
        needs `test`. Use `caveat` to tell the copies apart.
        """
        return ""

    def unlabeled_rows(self) -> Any:
        """Return an array of further training rows of unknown class. It may be memory-mapped."""
        return None

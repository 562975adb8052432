"""The base classes of backbones and datasets. Any subclass that sets `name` is registered."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from torch import nn

from bench.api.backbone import Shape


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("bench.methods.")


class Network:
    """A backbone, which every method can use."""

    name: ClassVar[str]

    def build(self, shape: Shape) -> nn.Module:
        """For rows of this shape: a `Backbone`, or any module that gives features. We add the head.

        The children of an nn.Sequential are the blocks between which methods may mix.
        """
        raise NotImplementedError(f"{type(self).__name__} must define `build`.")


class Dataset:
    """Rows with their classes, of which the protocol hides all but some positives'."""

    name: ClassVar[str]
    title: ClassVar[str] = ""
    positive: ClassVar[Sequence[int]] = (1,)
    backbone: ClassVar[str] = ""  # usually mlp6 for a table, and lenet5 for images
    # What the modern recipe may do to its images: any of flip, shift, colour and cutout.
    augmentations: ClassVar[Sequence[str]] = ("shift",)
    text_encoder: ClassVar[str] = ""  # for a DataFrame's columns of text
    metric: ClassVar[str] = "accuracy"  # what tables show
    # Real labels: the training rows of this class, one of `positive`, are P, and no others are.
    labeled_class: ClassVar[int | None] = None
    # Files or folders that it reads, which are looked for as a built-in dataset's are.
    # In "a.csv or b.csv" either will do, and the first is preferred.
    files: ClassVar[Sequence[str]] = ()
    home: ClassVar[str] = ""  # where to get them

    def __init__(self, folder: Path = Path(), task: str = "") -> None:
        """`folder` holds the `files`. `task` is one of `tasks`, if it has any."""
        self.folder, self.task = folder, task

    def tasks(self) -> Mapping[str, str]:
        """For a family, each task with its region or kind. NAME:TASK runs one, and NAME all."""
        return {}

    def subsets(self) -> Mapping[str, Sequence[str]]:
        """Further lists of tasks that NAME:LIST runs, beside one for each region."""
        return {}

    def train(self) -> Any:
        """A pair of rows and classes, or a torch dataset of such pairs. Class -1 is unknown.

        Rows are a matrix, a DataFrame, or images as bytes or as floats from 0 to 1.
        """
        raise NotImplementedError(f"{type(self).__name__} must define `train`.")

    def test(self) -> Any:
        """In the same form. With none, a fixed fifth of the training rows is held out."""
        return None

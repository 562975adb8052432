"""What a trial keeps on request: the selected epoch's weights, and its score for each row."""

from collections.abc import Collection
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from bench.api import Method, Rows
from bench.core.options import Kept
from bench.core.spec import Array
from bench.engine.device_split import DeviceSplit
from bench.engine.evaluator import logits_of

FORMAT = 1


def snapshot(method: Method) -> dict[str, Tensor]:
    state = method.state_dict().items()
    return {name: value.cpu().clone(memory_format=torch.contiguous_format) for name, value in state}


def parts_of(on_device: DeviceSplit, test_rows: int | None) -> dict[str, tuple[Array, Rows]]:
    """Each part's positions among the dataset's training or test rows, and its rows."""
    split, tested = on_device.split, on_device.tested(test_rows)
    trained = {
        "validation": split.validation,
        "unlabeled": split.unlabeled,
        "positive": split.positive,
    }
    parts = {name: (index, on_device.rows(index)) for name, index in trained.items()}
    return {"test": (tested, on_device.test_rows(tested)), **parts}


def kept_files(
    keep: Collection[Kept],
    method: Method,
    epoch: int,
    on_device: DeviceSplit,
    test_rows: int | None,
) -> dict[str, bytes]:
    """`method` is as it was after that epoch, which is counted from 1."""
    contents: dict[str, dict[str, Any]] = {}
    if "weights" in keep:
        contents["weights"] = snapshot(method)
    if "scores" in keep:
        scores, data, split = contents.setdefault("scores", {}), on_device.data, on_device.split
        for part, (index, rows) in parts_of(on_device, test_rows).items():
            is_test = part == "test"
            columns = {
                "row": index,
                "score": logits_of(method, rows),
                "label": (split.test_labels if is_test else split.labels)[index],
                "class": (data.test_classes if is_test else data.train_classes)[index],
            }
            scores |= {f"{part}/{name}": torch.tensor(np.array(v)) for name, v in columns.items()}
    about = {"format": str(FORMAT), "epoch": str(epoch)}
    return {what: safetensors.torch.save(tensors, about) for what, tensors in contents.items()}

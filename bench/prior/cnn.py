"""Out-of-fold scores from a small network, which sees more in pixels than trees do."""

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn
from torch.nn import functional

from bench.api import Rows, Teacher, predict
from bench.api.batches import cycle
from bench.api.views import Views
from bench.backbones import MODERN_BACKBONE, build_backbone, meta_backbone
from bench.core.cpu_only import keep_off_the_gpu
from bench.core.errors import BenchError
from bench.core.heartbeat import still_working
from bench.core.spec import Array, stream
from bench.prior.scores import folds

FOLDS = 3
MOST_STEPS = 300
MOST_VISITS = 15  # of a row of P; after more, the network knows P by heart
POSITIVES, UNLABELED = 32, 96  # in a batch
LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.05


def out_of_fold(
    positive: Array, unlabeled: Array, seed: int, groups: Array | None
) -> tuple[Array, Array]:
    """Return the out-of-fold logits of P against U, for the rows of P and for those of U."""
    if positive.ndim != 4:
        raise BenchError(
            "The estimator cnn takes images as pixels. For a table or an encoder's features, use "
            "auto."
        )
    meta_backbone(MODERN_BACKBONE, positive.shape[1:])  # it refuses images that are too small
    x = torch.from_numpy(np.concatenate([positive, unlabeled], dtype=np.float32))
    rows = Rows(x, torch.arange(len(x)), x.mean(), x.std().clamp(min=1e-6))
    labeled, logits = np.arange(len(x)) < len(positive), np.empty(len(x))
    with threadpool_limits(1), torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        for seen, unseen in folds(labeled, seed, groups, FOLDS):
            network = _trained(rows, seen[labeled[seen]], seen[~labeled[seen]], seed)
            logits[unseen] = predict(network, rows.subset(unseen)).numpy()
            still_working()
    return logits[labeled], logits[~labeled]


def _trained(rows: Rows, positive: Array, unlabeled: Array, seed: int) -> nn.Module:
    """Train a network on P against U, averaging its weights in place of a falling learning rate."""
    network = build_backbone(MODERN_BACKBONE, tuple(rows[:1].shape[1:]))
    network.prepare(rows.subset(unlabeled))
    average, views, rng = Teacher(network), Views(("shift",)), stream(seed, "prior batches")
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    keep_off_the_gpu(optimizer)
    steps = min(MOST_STEPS, MOST_VISITS * max(1, len(positive) // POSITIVES))
    batches = cycle(rng, positive, POSITIVES, steps), cycle(rng, unlabeled, UNLABELED, steps)
    for of_p, of_u in zip(*batches, strict=True):
        on_p, on_u = network(views.usual(rows[np.append(of_p, of_u)])).tensor_split([len(of_p)])
        optimizer.zero_grad()
        (functional.softplus(-on_p).mean() + functional.softplus(on_u).mean()).backward()
        optimizer.step()
        average.update(network)
    return average

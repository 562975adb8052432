"""A small normalised network that learns quickly. Its whitening first layer follows airbench."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.api.backbone import Backbone, Shape
from bench.api.rows import Rows

PATCH = 4
MOST_DIRECTIONS = 24
# Added to each direction's variance, as a share of their mean, so that noise is not blown up.
VARIANCE_FLOOR = 5e-3
FITTED_PIXELS = 1000 * 32 * 32
LAST_SIDE = 6  # groups are added until the maps are no larger
MULTIPLICATIONS_OF_ONE_COST = 1.2e6


class Whitening(nn.Module):
    """A frozen convolution onto the leading principal directions of patches, with both signs."""

    weight: Tensor
    bias: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.width = 2 * min(MOST_DIRECTIONS, channels * PATCH**2)
        self.register_buffer("weight", torch.randn(self.width, channels, PATCH, PATCH) / PATCH)
        self.register_buffer("bias", torch.zeros(self.width))

    def fit(self, images: Tensor) -> None:
        images = (images if images.is_cuda else images.cpu()).double()  # Apple's GPUs lack doubles
        patches = (
            images.unfold(2, PATCH, 2).unfold(3, PATCH, 2).movedim(1, 3).flatten(3).flatten(0, 2)
        )
        variances, directions = torch.linalg.eigh(patches.T.cov().cpu())
        # Libraries differ in the signs that they give.
        directions = (
            directions * (torch.arange(len(directions)).exp2().double() @ directions).sign()
        )
        floor = VARIANCE_FLOOR * variances.mean() + 1e-8
        filters = (directions / (variances + floor).sqrt()).T[-self.width // 2 :]
        filters = torch.cat([filters, -filters])
        self.weight.copy_(filters.view(self.weight.shape))
        self.bias.copy_(-filters @ patches.mean(0).cpu())

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(x, self.weight, self.bias, stride=2, padding=1).relu_()


class ConvNorm(nn.Module):
    """Convolution, batch normalisation and ReLU. A CPU evaluates the first two as one."""

    def __init__(self, before: int, width: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(before, width, 3, stride, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        norm = self.norm
        if self.training or x.is_cuda:
            return functional.relu(norm(self.conv(x)), inplace=True)
        assert norm.running_mean is not None
        assert norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = (
            self.conv.weight * scale.view(-1, 1, 1, 1),
            norm.bias - scale * norm.running_mean,
        )
        return functional.conv2d(x, weight, bias, self.conv.stride, padding=1).relu_()


class FastCNN(Backbone):
    def __init__(self, shape: Shape, widening: float = 1) -> None:
        channels, *sides = shape
        if min(sides) < PATCH:
            raise ValueError("a patch does not fit")
        first = round(widening * (32 if channels > 1 else 16))
        whitening, sides, width = Whitening(channels), [side // 2 for side in sides], first
        blocks: list[nn.Module] = [nn.Sequential(whitening, ConvNorm(whitening.width, width))]
        work = sides[0] * sides[1] * whitening.width * (channels * PATCH**2 + 9 * width)
        while len(blocks) < 3 or min(sides) > LAST_SIDE:
            before, width = width, min(2 * width, 8 * first)
            stride = 2 if max(sides) > 2 else 1  # one row must still have several values
            sides = [-(-side // stride) for side in sides]
            blocks.append(nn.Sequential(ConvNorm(before, width, stride), ConvNorm(width, width)))
            work += sides[0] * sides[1] * 9 * width * (before + width)
        neck = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        super().__init__(blocks, neck, width, cost=work / MULTIPLICATIONS_OF_ONE_COST)

    def prepare(self, rows: Rows) -> None:
        images = rows[: max(1, FITTED_PIXELS // rows[:1].shape[2:].numel())]
        next(part for part in self.modules() if isinstance(part, Whitening)).fit(images)

"""The loop that PU papers ship: a DataLoader with per-sample transforms, fp32, default Adam."""

from collections.abc import Callable

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from bench.backbones import build_backbone
from bench.core.spec import Array


class Pictures(Dataset[tuple[Tensor, float]]):
    """As torchvision's MNIST and CIFAR classes do it: bytes to Pillow to a normalised tensor."""

    def __init__(self, images: Array, labeled: Array) -> None:
        self.images, self.labeled = images.transpose(0, 2, 3, 1).squeeze().copy(), labeled
        self.transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, row: int) -> tuple[Tensor, float]:
        return self.transform(Image.fromarray(self.images[row])), self.labeled[row]


def textbook(name: str, shape: tuple[int, ...]) -> nn.Module:
    """The same network from stock layers, in the default memory layout."""
    if name == "lenet5":
        return nn.Sequential(
            *(nn.Conv2d(1, 6, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Conv2d(16, 120, 5), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(120, 84), nn.BatchNorm1d(84), nn.ReLU(), nn.Linear(84, 1)),
            nn.Flatten(0),
        )
    network = build_backbone(name, shape)
    for parameter in network.parameters():
        parameter.data = torch.empty(parameter.shape).copy_(parameter.data)
    for layer in network.modules():
        if isinstance(layer, nn.ReLU):
            layer.inplace = False
    return network


def trainer(
    name: str, images: Array, labeled: Array, prior: float, batch: int, device: str
) -> Callable[[int], None]:
    """A function that takes so many nnPU steps."""
    loader = DataLoader(Pictures(images, labeled), batch, shuffle=True, drop_last=True)
    network = textbook(name, images.shape[1:]).to(device)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4, weight_decay=5e-3)

    def train(steps: int) -> None:
        for _, (x, in_p) in zip(range(steps), loader, strict=False):
            scores, in_p = network(x.to(device)).sigmoid(), in_p.to(device)
            as_negative = prior * (scores * in_p).sum() / in_p.sum().clamp(min=1)
            negative = (scores * (1 - in_p)).sum() / (1 - in_p).sum() - as_negative
            loss = -negative if negative.item() < 0 else prior - as_negative + negative
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    return train

import pytest
import torch
from torch.nn import functional

from bench.backbones import BACKBONES, build_backbone, meta_backbone
from bench.backbones.fastcnn import ConvNorm, Whitening


@pytest.mark.parametrize(
    ("name", "shape", "count"),
    [
        ("lenet5", (1, 28, 28), 61_109),
        ("cnn7", (3, 32, 32), 3_069_283),
        ("cnn7", (3, 96, 96), 22_269_283),
        ("cnn7_stl", (3, 96, 96), 271_875),
        ("cnn13", (3, 32, 32), 3_015_255),
        # LaGAM counts 11,494,849 with its projection head.
        ("resnet18", (3, 32, 32), 11_494_849 - (513 * 512 + 513 * 128)),
        # torchvision's count, with one logit in place of 1,000.
        ("resnet50", (3, 224, 224), 25_557_032 - 2049 * 999),
        ("mlp3", (784,), 78_601),
        ("mlp6", (784,), 507_901),
        ("mlp7", (30,), 461_101),
    ],
)
def test_parameter_counts(name, shape, count):
    assert sum(p.numel() for p in meta_backbone(name, shape).parameters()) == count


@pytest.mark.parametrize("name", BACKBONES)
def test_every_mixing_point_and_the_features_lead_to_the_same_logits(name):
    net, x = build_backbone(name, (3, 48, 44)).eval(), torch.randn(2, 3, 48, 44)
    with torch.no_grad():
        logits = net(x)
        for depth in (0, 1, len(net.blocks)):
            assert torch.equal(net.onward(net.until(x, depth), depth), logits)
        assert torch.equal(net.classify(net.features(x)), logits)
    assert logits.shape == (2,)


def test_the_fast_lenet_blocks_compute_the_textbook_function():
    net, x = build_backbone("lenet5", (1, 28, 28)), torch.randn(5, 1, 28, 28)
    plain = x
    for place, block in enumerate(net.blocks):
        plain = functional.conv2d(plain, block.weight, block.bias, padding=block.padding)
        plain = (functional.max_pool2d(plain, 2) if place < 2 else plain).relu()
    fast, weights = net.until(x, 3), list(net.blocks.parameters())
    torch.testing.assert_close(fast, plain)
    gradients = (torch.autograd.grad(y.square().sum(), weights) for y in (fast, plain))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(("name", "shape"), [("lenet5", (1, 28, 28)), ("cnn7_stl", (3, 49, 46))])
def test_scores_are_the_same_to_the_bit_without_gradients(name, shape):
    net, x = build_backbone(name, shape).eval(), torch.randn(5, *shape).relu()
    with_gradients = net(x)
    with torch.no_grad():
        assert torch.equal(net(x), with_gradients)


@pytest.mark.parametrize("shape", [(1, 4, 4), (1, 28, 28), (3, 5, 70), (4, 64, 64), (3, 224, 224)])
def test_fastcnn_trains_on_one_image_of_any_size(shape):
    assert build_backbone("fastcnn", shape)(torch.randn(1, *shape)).shape == (1,)


def test_whitened_patches_are_uncorrelated_with_unit_variance():
    torch.manual_seed(0)
    images = 3 + functional.avg_pool2d(torch.randn(300, 3, 13, 13), 2, 1)
    layer = Whitening(3)
    layer.fit(images)
    signed = functional.conv2d(images, layer.weight, layer.bias, stride=2)[:, :24]
    patches = signed.transpose(0, 1).flatten(1)
    torch.testing.assert_close(patches.cov(), torch.eye(24), atol=0.02, rtol=0)
    assert patches.mean(1).abs().max() < 1e-3


def test_a_folded_normalisation_computes_what_the_two_layers_do():
    layer, x = ConvNorm(3, 4, stride=2), 2 + torch.randn(5, 3, 8, 8)
    layer(x)
    torch.nn.init.normal_(layer.norm.weight)
    torch.nn.init.normal_(layer.norm.bias)
    torch.testing.assert_close(layer.eval()(x), layer.norm(layer.conv(x)).relu())

"""Tiny untrained models in folders stand in for a hub's, so nothing is downloaded."""

import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from helpers import MODERN
from PIL import Image
from userdata.samples import WORDS, customers, write_images

import bench
from bench.backbones.encoders import DEFAULT_ENCODER, cache, hub
from bench.backbones.encoders.images import ImageEncoder, image_encoder, image_features
from bench.backbones.encoders.text import TextEncoder
from bench.core.errors import BenchError
from bench.plugins.registry import Registry
from bench.runner.execute.attempts import attempt
from bench.runner.plan.grid import Grid
from bench.runner.plan.planner import Planner
from bench.store import Store
from bench.userdata.images.features import ImageFeatures

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
IMAGES = np.random.default_rng(0).integers(256, size=(2, 3, 32, 32), dtype=np.uint8)
PICTURES = [Image.fromarray(image.transpose(1, 2, 0)) for image in IMAGES]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    import transformers

    root = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted({*WORDS[0], *WORDS[1]})]
    configs = {
        "dino": transformers.Dinov2Config(**SIZES, patch_size=56),
        "resnet": transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1]),
        "bert": transformers.BertConfig(**SIZES, vocab_size=len(words) + 1, intermediate_size=16),
    }
    processing = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3, "size": {"shortest_edge": 32}}
    own = {"dino": {"size": {"shortest_edge": 64}, "crop_size": 56}, "resnet": {}}
    for name, config in configs.items():
        transformers.AutoModel.from_config(config).save_pretrained(root / name)
        if name in own:
            (root / name / "preprocessor_config.json").write_text(
                json.dumps(processing | own[name])
            )
    (root / "bert" / "vocab.txt").write_text("\n".join(words))
    return root


@pytest.mark.parametrize(("name", "width"), [("dino", 16), ("resnet", 8)])
def test_grey_and_colour_images_agree(name, width, models):
    grey = np.random.default_rng(0).integers(256, size=(3, 1, 20, 28), dtype=np.uint8)
    encode = ImageEncoder(str(models / name))
    assert encode(grey).shape == (3, width)
    np.testing.assert_allclose(encode(grey), encode(grey.repeat(3, 1)), atol=1e-5)


@pytest.fixture
def timm_model(tmp_path):
    """Save a model in the folder `timm`, and return it."""
    import timm

    torch.manual_seed(0)
    model = timm.create_model("test_resnet").eval()
    model.pretrained_cfg |= {"input_size": (3, 32, 32), "mean": [0.4] * 3, "std": [0.2] * 3}
    timm.models._hub.save_for_hf(model, tmp_path / "timm", safe_serialization=True)
    return model


def test_a_timm_model_gives_the_features_that_timm_does(timm_model, tmp_path):
    import timm

    model = timm_model
    uncut = timm.data.resolve_model_data_config(model) | {"crop_pct": 1}
    transform = timm.data.create_transform(**uncut)
    maps = model.forward_features(torch.stack([transform(picture) for picture in PICTURES]))
    expected = model.forward_head(maps, pre_logits=True).detach()
    np.testing.assert_allclose(ImageEncoder(str(tmp_path / "timm"))(IMAGES), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("MobileViT", {"size": {"shortest_edge": 40}, "crop_size": 32}),  # BGR, from 0 to 1
        ("EfficientNet", {"size": {"height": 32, "width": 32}}),  # it normalises twice
        ("ViT", {"size": {"height": 32, "width": 32}, "do_normalize": False}),
    ],
)
def test_the_models_own_processor_prepares_the_images(kind, options, models, tmp_path):
    import transformers

    folder = shutil.copytree(models / "resnet", tmp_path / "model")
    processor = getattr(transformers, f"{kind}ImageProcessor")(**options)
    processor.save_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    uncut = processor(PICTURES, size={"height": 32, "width": 32}, return_tensors="pt")
    expected = model(**uncut).pooler_output.flatten(1).detach()
    np.testing.assert_allclose(ImageEncoder(str(folder))(IMAGES), expected, atol=1e-5)


def test_a_saved_clip_processor_is_read(tmp_path):
    import transformers

    vision = SIZES | {"image_size": 32, "patch_size": 8}
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=SIZES, vision_config=vision))
    model.eval().save_pretrained(tmp_path)
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    transformers.CLIPProcessor(images, transformers.CLIPTokenizer()).save_pretrained(tmp_path)
    hidden = model.vision_model(**images(PICTURES, return_tensors="pt")).last_hidden_state.detach()
    np.testing.assert_allclose(ImageEncoder(str(tmp_path))(IMAGES), hidden[:, 0], atol=1e-5)


@pytest.mark.parametrize(("is_earlier", "side"), [(False, 56), (True, 112)])
def test_dinov2_gets_its_own_size_except_in_a_fit_of_the_second_release(is_earlier, side, models):
    import transformers

    name, white = str(models / "dino"), np.full((1, 3, 32, 32), 255, np.uint8)
    encode = ImageEncoder(name, encoder_hash=hub.fingerprint(name) if is_earlier else "")
    hidden = transformers.AutoModel.from_pretrained(name)(torch.full((1, 3, side, side), 2.0))
    np.testing.assert_allclose(encode(white), hidden.last_hidden_state[:, 0].detach(), atol=1e-5)


def test_other_preprocessing_gives_other_cached_features(models, tmp_path, fresh_cache):
    folder = shutil.copytree(models / "resnet", tmp_path / "model")
    before, file = image_features(str(folder), IMAGES), folder / "preprocessor_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"do_normalize": False}))
    after = image_features(str(folder), IMAGES)
    assert not np.allclose(after, before, atol=1e-3)
    np.testing.assert_array_equal(after, ImageEncoder(str(folder))(IMAGES))


@pytest.mark.parametrize("cached", [False, True])
def test_a_fit_of_the_second_release_gets_the_pixels_that_it_was_trained_on(cached, models, here):
    import transformers

    name, files = str(models / "resnet"), [here / "0.png", here / "1.png"]
    for picture, file in zip(PICTURES, files, strict=True):
        picture.save(file)
    stored = ImageFeatures(side=32, encoder=name, encoder_hash=hub.fingerprint(name))
    model = transformers.AutoModel.from_pretrained(name)
    expected = model((torch.from_numpy(IMAGES) / 255 - 0.5) / 0.25).pooler_output.flatten(1)
    (pixels,) = stored.for_scoring(files, None).pieces(files)
    np.testing.assert_allclose(stored.encode(pixels, cached), expected.detach(), atol=1e-5)


def test_bf16_features_are_close_and_cached_apart(models, fresh_cache):
    images = np.random.default_rng(0).integers(256, size=(3, 3, 20, 28), dtype=np.uint8)
    name = str(models / "dino")
    full, half = (image_features(name, images, bf16=bf16) for bf16 in (False, True))
    assert half.dtype == np.float32
    assert 0 < np.abs(full - half).max() < 0.1


@pytest.mark.parametrize("pooling", ["own", "mean"])
def test_a_texts_features_ignore_its_neighbours(models, pooling):
    encode, texts = (
        TextEncoder(str(models / "bert"), pooling),
        np.array(["late refund again", "", "fine"], object),
    )
    alone = np.concatenate([encode(texts[row : row + 1]) for row in range(3)])
    np.testing.assert_allclose(encode(texts), alone, atol=1e-5)
    assert not np.allclose(alone[0], alone[2], atol=1e-2)


def test_features_are_computed_once_and_again_if_damaged(models, fresh_cache, monkeypatch):
    monkeypatch.setattr(cache, "PIECE_ROWS", 4)
    rows, encoded = np.arange(10.0)[:, None], []

    def features():
        return cache.cached_features("key", rows, lambda x: encoded.append(x) or -x)

    assert features().tolist() == features().tolist() == (-rows).tolist()
    assert len(encoded) == 3
    next(fresh_cache.glob("features-v1/*/*.npy")).write_bytes(b"cut")
    assert (features().tolist(), len(encoded)) == ((-rows).tolist(), 4)


def test_the_modern_recipe_trains_fastmlp_on_features(models, here):
    write_images(here / "photos", {"positive": (40, 0), "negative": (0, 40)})
    options = {"recipe": "modern", "budget": "smoke", "keep": "weights", "debug": True}
    backbone = str(models / "dino")
    bench.run(
        methods="nnpu", datasets="photos", backbone=backbone, seeds=1, no_mlflow=True, **options
    )
    (record,) = Store(here / "results/runs").records()
    (weights,) = here.glob("results/runs/**/*.safetensors")
    assert "net.blocks.0.0.slopes" in safetensors.torch.load_file(weights)
    assert record.spec.recipe_revision != MODERN.revision()  # as it was with mlp3 as the head


def test_a_run_on_features_is_marked(models, cli, here):
    write_images(here / "photos", {"positive": (40, 0), "negative": (0, 40)})
    run = ("run", "--methods", "nnpu", "--seeds", 1, "--no-mlflow", "--backbone")
    result = cli(*run, models / "dino", "--datasets", "photos", "--jobs", 1)
    assert (result.code, "outside data" in " ".join(result.out.split())) == (0, True), result.err
    assert "compute the pretrained features" in " ".join(result.err.split())
    (record,) = Store(here / "results/runs").records()
    assert record.spec.encoder_hash == hub.image_fingerprint(str(models / "dino"))
    assert record.selected("last")["auc"] > 0.9
    assert "is a table" in cli(*run, models / "dino", "--datasets", "digits").err
    assert (
        "does not work as an image encoder"
        in cli(*run, models / "bert", "--datasets", "photos").err
    )


def test_a_trial_speaks_after_each_piece_of_its_features(models, here, monkeypatch):
    monkeypatch.setattr(cache, "PIECE_ROWS", 4)
    write_images(here / "photos", {"positive": (30, 0), "negative": (0, 50)})
    grid = Grid(methods=["nnpu"], datasets=["photos"], seeds=[0], backbones=[str(models / "dino")])
    (job,), events = Planner(Registry(), None).jobs(grid), []
    attempt(job, "cpu", here / "checkpoint", events.append)
    cache.cached_features("after the trial", np.zeros((1, 1)), np.negative)
    assert [event.epochs for event in events].count(0) == 1 + 80 // 4


def test_fit_and_predict_on_features(models, cli, here):
    write_images(here / "photos", {"positive": (25, 0), "unlabeled": (20, 40)})
    frame, truth = customers()
    frame[["note", "label"]].to_csv("notes.csv", index=False)
    quick = ("--out", "out", "--methods", "pu_bagging", "--set", "epochs=4", "--prior", 0.3)
    for data, option, model in (
        ("photos", "--backbone", "dino"),
        ("notes.csv", "--text-encoder", "bert"),
    ):
        assert cli("fit", data, *quick, option, models / model).code == 0
        assert cli("predict", "out", data, "--out", "new.csv").code == 0
        scores = pd.read_csv("new.csv")
        expected = truth if model == "bert" else scores.file.str.contains("190-")
        assert (scores.prediction == expected).mean() > 0.8


@pytest.fixture
def photos(here):
    """Write images to fit, and forget afterwards which model stood in for the default one."""
    yield write_images(here / "photos", {"positive": (25, 0), "unlabeled": (20, 40)})
    hub.model_folder.cache_clear()
    image_encoder.cache_clear()


def test_a_plain_install_fits_images_on_the_default_encoder(
    timm_model, photos, cli, here, monkeypatch
):
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: here / "timm")
    result = cli("fit", photos, "--out", "out", "--prior", 0.33)
    assert f"encoded by {DEFAULT_ENCODER}" in result.out, result.err
    tried = {
        each["method"] for each in json.loads((here / "out/summary.json").read_text())["candidates"]
    }
    assert tried - {"average"} == {"logistic", "pu_bagging"}
    assert cli("predict", "out", photos / "unlabeled", "--out", "new.csv").code == 0
    scores = pd.read_csv("new.csv")
    assert (scores.prediction == scores.file.str.contains("190-")).mean() > 0.9


def test_offline_the_message_names_pixels(photos, cli):
    result = cli("fit", photos, "--out", "out")
    assert result.code == 2
    assert "--backbone pixels" in " ".join(result.err.split())


def test_the_extra_is_named_when_it_is_absent(cli, monkeypatch):
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    customers()[0].to_csv("data.csv", index=False)
    result = cli("fit", "data.csv", "--out", "out", "--text-encoder", "minilm")
    assert (result.code, '".[pretrained]"' in result.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "file"),
    [("bert", "vocab.txt"), ("dino", "preprocessor_config.json"), ("dino", "config.json")],
)
def test_a_download_that_was_cut_off_is_finished_or_refused(name, file, models, here, monkeypatch):
    part = shutil.copytree(models / name, here / "part", ignore=lambda *_: [file])
    with pytest.raises(BenchError, match=f"has no .*{file}"):
        hub.model_folder(str(part))

    def download(repository, allow_patterns, local_files_only=False):
        return part if local_files_only else models / name

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert hub.model_folder(f"owner/{name}-{file}") == models / name

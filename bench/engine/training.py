"""Training a method by epochs, each seeded afresh and followed by an evaluation."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch

from bench.api import Backbone, Loop, Method, Network, Settings, Setup
from bench.api.augment import flips_allowed
from bench.api.loop import one_by_one
from bench.api.views import Views
from bench.backbones import build_backbone
from bench.core.recipe import PLAIN, Recipe
from bench.core.spec import stream
from bench.engine.cuda.lookahead import Lookahead
from bench.engine.cuda.replay import Replays
from bench.engine.device_split import DeviceSplit
from bench.engine.evaluator import Diverged
from bench.engine.optimizers import Stepping, optimizers_in
from bench.engine.weight_average import WeightAverage
from bench.store.record import Curves

DIGITS = 6


class Training:
    def __init__(
        self,
        kind: type[Method],
        settings: Settings,
        on_device: DeviceSplit,
        backbone: str | type[Network],
        evaluate: Callable[[Method], dict[str, float]],
        bf16: bool = False,
        recipe: Recipe = PLAIN,
        replay: bool = True,
        may_flip: bool = False,
    ) -> None:
        built: list[Backbone] = []
        # A subclass may do what the shortcuts cannot follow, so it must declare this itself.
        takes_shortcuts = on_device.device.startswith("cuda") and vars(kind).get("replayable")

        def new_network() -> Backbone:
            network = build_backbone(backbone, on_device.data.row_shape)
            network.bf16 = bf16
            network.prepare(data.unlabeled)
            built.append(network)
            return network

        self.seed = on_device.seed
        self.evaluate, self._may_flip = evaluate, may_flip
        self.history: list[dict[str, float]] = []
        needs = kind.needs_for(settings)
        part = 0 if settings.redraw_unlabeled else settings.max_unlabeled
        data = on_device.training_data(needs, part, kind.assumes_population)
        self._seed_torch("initial weights", 0)
        self._recipe, self._device, self._average = recipe, on_device.device, WeightAverage()
        augmentations = recipe.augmentations if recipe.has("augmentation") else ()
        lookahead = Lookahead() if takes_shortcuts else None
        self._load = lookahead.batches if lookahead else one_by_one
        views = Views(augmentations, lookahead.view if lookahead else None)
        self._augment = (views if kind.uses_network and not kind.makes_views else Views()).usual
        self._stepping = Stepping(on_cpu=on_device.device == "cpu")
        setup = Setup(
            settings, data, new_network, views, self._average.averaged, self._stepping.adopt
        )
        self.method = kind(setup).to(on_device.device)
        if on_device.device == "mps":  # batch normalisation's gradient was wrong on channels-last
            self.method.to(memory_format=torch.contiguous_format)
        ours = {parameter for network in built for parameter in network.blocks.parameters()}
        self.uses_backbone = any(parameter in ours for parameter in self.method.parameters())
        # Of the first network only, since a further one may be a teacher that is moved by hand.
        self._main_weights = [weight for network in built[:1] for weight in network.parameters()]
        # Held here, so that no graph is destroyed while the others are in use.
        self._replays: list[Replays] = []
        if takes_shortcuts and replay and isinstance(backbone, str):
            for network in (part for part in self.method.modules() if isinstance(part, Backbone)):
                self._replays.append(Replays())
                network.shortcut = self._replays[-1]

    @property
    def finished(self) -> bool:
        return len(self.history) >= self.method.settings.epochs

    def run_epoch(self) -> None:
        method, epoch = self.method, len(self.history)
        self._seed_torch("torch", epoch)
        method.rng, method.current_epoch = stream(self.seed, "method", epoch), epoch
        draws, in_warmup = stream(self.seed, "batches", epoch), epoch < method.warmup_epochs
        loop = Loop(
            method.data,
            method.settings,
            draws,
            method.step,
            in_warmup,
            epoch,
            self._augment,
            self._load,
            self._adopt_step,
        )
        method.train()
        self._stepping.adopt(method)
        averages = self._recipe.has("averaging") and not method.keeps_average
        stepping = self._stepping.epoch(
            self._main_weights,
            (lambda: loop.progress) if self._recipe.has("schedule") else None,
            self._average.update if averages else None,
        )
        # Handing each backward pass to the GPU's own thread takes longer than a small pass does.
        with torch.autograd.set_multithreading_enabled(False), ExitStack() as ingredients:
            if averages:
                ingredients.enter_context(self._average.training(method))
            ingredients.enter_context(stepping)
            ingredients.enter_context(flips_allowed(self._may_flip))
            method.epoch(epoch, loop)
        logged = loop.means()
        if not math.isfinite(logged.get("loss", 0)):
            raise Diverged(f"its loss is {logged['loss']}")
        logged = {name: value for name, value in logged.items() if math.isfinite(value)}
        values = self.evaluate(method) | {f"train/{name}": mean for name, mean in logged.items()}
        self.history.append({name: round(float(value), DIGITS) for name, value in values.items()})

    def curves(self) -> Curves:
        names = dict.fromkeys(name for epoch in self.history for name in epoch)
        return {name: [epoch.get(name) for epoch in self.history] for name in names}

    def state_dict(self) -> dict[str, Any]:
        return {
            "history": self.history,
            "method": self.method.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in optimizers_in(self.method)],
            "average": self._average.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.method.load_state_dict(state["method"])
        pairs = [*zip(optimizers_in(self.method), state["optimizers"], strict=True)]
        for optimizer, saved in reversed(pairs):  # a wrapper last, as it may tie itself to the rest
            optimizer.load_state_dict(saved)
        if self._recipe.has("averaging"):
            self._average.load_state_dict(state["average"], self._device)
        self.history = state["history"]

    def _adopt_step(self, step: object) -> None:
        self._stepping.adopt(self.method)
        self._stepping.adopt(step)

    def _seed_torch(self, purpose: str, epoch: int) -> None:
        torch.manual_seed(int(stream(self.seed, purpose, epoch).integers(2**63)))

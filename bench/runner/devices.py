"""Which devices to use, and which slot a trial goes to."""

from collections import Counter
from collections.abc import Sequence

import joblib
import torch

from bench.core.errors import BenchError


def slot_devices(requested: Sequence[str], jobs: int | None) -> list[str]:
    """One entry per worker: `jobs` on each GPU (default 1), or on the CPU (default its cores)."""
    visible = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    apple = ["mps"] if torch.backends.mps.is_available() else []
    devices = visible or apple or ["cpu"]
    if requested:
        devices = [
            d for name in requested for d in (visible if name == "cuda" and visible else [name])
        ]
        for device in devices:
            if device not in ("cpu", *visible, *apple):
                here = ", ".join(["cpu", *visible, *apple])
                raise BenchError(
                    f"The device '{device}' is not available. This machine has {here}."
                )
    return [
        device
        for device in dict.fromkeys(devices)
        for _ in range(jobs or (joblib.cpu_count() if device == "cpu" else 1))
    ]


class Placement:
    """Slots go to the least busy device. A trial that must be alone gets a whole device."""

    def __init__(self, devices: Sequence[str]) -> None:
        self.devices = list(devices)
        self._busy: dict[int, bool] = {}  # slot to whether its trial is alone

    def free_slot(self, alone: bool) -> int | None:
        load = Counter(self.devices[slot] for slot in self._busy)
        closed = {self.devices[slot] for slot, is_alone in self._busy.items() if is_alone or alone}
        free = [
            slot
            for slot, device in enumerate(self.devices)
            if slot not in self._busy and device not in closed
        ]
        return min(free, key=lambda slot: load[self.devices[slot]], default=None)

    def take(self, alone: bool) -> int:
        slot = self.free_slot(alone)
        assert slot is not None
        self._busy[slot] = alone
        return slot

    def release(self, slot: int) -> None:
        del self._busy[slot]

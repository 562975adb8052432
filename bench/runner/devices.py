"""Which devices to use, and which slot a trial goes to."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch

from bench.errors import BenchError


def slot_devices(requested: str | None, jobs: int | None) -> list[str]:
    """One entry per worker: `jobs` on each GPU (default 1), or on the CPU (default its cores)."""
    visible = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    apple = ["mps"] if torch.backends.mps.is_available() else []
    devices = visible or apple or ["cpu"]
    if requested:
        names = [name.strip() for name in requested.split(",")]
        devices = [d for name in names for d in (visible if name == "cuda" and visible else [name])]
        for device in devices:
            if device not in ("cpu", *visible, *apple):
                here = ", ".join(["cpu", *visible, *apple])
                raise BenchError(
                    f"The device '{device}' is not available. This machine has {here}."
                )
    return [
        device
        for device in dict.fromkeys(devices)
        for _ in range(jobs or (usable_cores() if device == "cpu" else 1))
    ]


def usable_cores(
    cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    """The cores that this process may use, under its affinity and its cgroups' quotas."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    groups = [Path()]
    with suppress(OSError):
        groups += map(
            Path, re.findall(r"^\d+:(?:|.*\bcpu\b.*):/(.*)", membership.read_text(), re.M)
        )
    for group in {ancestor for path in groups for ancestor in (path, *path.parents)}:
        version_1 = [cgroups / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in ([cgroups / group / "cpu.max"], version_1):
            with suppress(OSError, ValueError):  # "max" is no limit
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                limits += [max(1, quota // period)] if quota > 0 else []
    return min(limits)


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

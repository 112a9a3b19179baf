"""A private Ray of several nodes on this machine, each on cores of its own."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import psutil

from distsec.cluster.nodes import live_nodes
from distsec.cluster.processes import first_signal_deferred, killing_leftovers
from distsec.cluster.session import private_ray, set_environment
from distsec.core.errors import InputError
from distsec.core.spelling import spell

CAN_PIN = hasattr(os, "sched_setaffinity")
_BYTES_PER_NODE = 1 << 30
_OBJECT_STORE_SHARE = 0.3
_JOIN_SECONDS = 60
_NO_METRICS = {"RAY_enable_metrics_collection": "0"}
"""Ray's own processes have no core to themselves here, and only a server would read these."""


def usable_cores() -> list[int]:
    """The cores that this thread may run on."""
    return sorted(os.sched_getaffinity(0)) if CAN_PIN else list(range(os.cpu_count() or 1))


@contextmanager
def local_nodes(count: int, cpus: int | None, gpus: int) -> Iterator[None]:
    """Run ``count`` nodes beside a head that has no CPU to offer, for the length of a block.

    By default the nodes divide the cores equally. Where there are too few, they share them in turn.
    """
    from distsec.cluster.compat import ray_core

    memory = psutil.virtual_memory().total
    if count * _BYTES_PER_NODE > memory:
        raise InputError(
            f"This machine has memory for {memory // _BYTES_PER_NODE} local nodes, not {count}. "
            f"Lower {spell('nodes')}, or name a cluster with {spell('address')}."
        )
    cores = usable_cores()[: ray_core.cpu_quota()]
    cpus = cpus or max(len(cores) // count, 1)
    devices = _gpu_devices(count * gpus)
    store_bytes = int(_OBJECT_STORE_SHARE * memory / (count + 1))
    with (
        set_environment(_NO_METRICS),
        private_ray(num_cpus=0, num_gpus=0, object_store_memory=store_bytes),
        ExitStack() as stack,
    ):
        for i in range(count):
            own_cores = [cores[(i * cpus + k) % len(cores)] for k in range(cpus)]
            own_devices = {"CUDA_VISIBLE_DEVICES": ",".join(devices[i * gpus : (i + 1) * gpus])}
            with first_signal_deferred(), _pinned(own_cores), set_environment(own_devices):
                stack.callback(_stop_node, ray_core.start_node(cpus, gpus, store_bytes))
        deadline = time.monotonic() + _JOIN_SECONDS
        while len(live_nodes()) <= count and time.monotonic() < deadline:
            time.sleep(0.1)
        yield


def _stop_node(node: Any) -> None:
    from distsec.cluster.compat import ray_core

    with killing_leftovers(node):
        ray_core.stop_node(node)


@contextmanager
def _pinned(cores: Sequence[int]) -> Iterator[None]:
    """Pin this thread for a block. The processes that it starts stay pinned for good."""
    with ExitStack() as stack:
        if CAN_PIN:
            stack.callback(os.sched_setaffinity, 0, usable_cores())
            os.sched_setaffinity(0, cores)
        yield


def _gpu_devices(needed: int) -> list[str]:
    if not needed:
        return []
    import torch

    present = torch.cuda.device_count()
    if present < needed:
        raise InputError(
            f"These local nodes need {needed} GPUs in all, and this machine has {present}. Lower "
            f"{spell('nodes')} or {spell('gpus_per_node')}, or name a cluster with "
            f"{spell('address')}."
        )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",") if visible else list(map(str, range(present)))

"""Plans workers and checks that the cluster can supply them, since Ray would wait for ever."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from distsec.cluster.nodes import live_nodes, node_selector
from distsec.core.errors import InputError
from distsec.core.spelling import spell
from distsec.core.text import plural

Resources = dict[str, float]
"""Amounts by Ray's names for them, such as "CPU" and "GPU"."""
_RELEASE_SECONDS = 5


@dataclass(frozen=True)
class WorkerSpec:
    """The workers of a training run or a search."""

    workers: int
    cpus: int
    """The CPUs of each worker."""
    gpu: bool = False
    nodes: tuple[str, ...] = ()
    """The ids of the nodes to keep to, if any."""
    wait: float = 0
    """The minutes that a lost node may take to be replaced, if more than usual."""


def plan_workers(
    workers: int | None, cpus: int, gpu: bool, max_useful: int, wait: float = 0
) -> WorkerSpec:
    """Plan this many workers or, without a number, as many as are free and ``max_useful``."""
    needed = workers or 1
    each = resources(cpus, int(gpu))
    total = _require_nodes(needed, each, wait, "cpus_per_worker")
    # All that are wanted are waited for, since the tasks that read the data have only just ended.
    free = _wait_for_free(workers or min(_workers_that_fit(total, each), max_useful), each)
    available = _workers_that_fit(free, each)
    if available < needed:
        fix = f"Lower {spell('workers')}, or let other work end first: see {spell('wait')}."
        raise _shortage(needed, each, free, " free", fix)
    return WorkerSpec(workers or min(available, max_useful), cpus, gpu, wait=wait)


def plan_trial_workers(workers: int | None, cpus: int, wait: float = 0) -> WorkerSpec:
    """Plan the workers of a search. Trials can queue for a CPU, so these need not be free."""
    each = resources(cpus)
    total = _require_nodes(workers or 1, each, wait, "cpus_per_trial")
    return WorkerSpec(workers or _workers_that_fit(total, each), cpus)


def free_cpus() -> int:
    """The number of whole CPUs in the cluster that no work holds."""
    one_cpu = resources(1)
    return _workers_that_fit(_wait_for_free(1, one_cpu), one_cpu)


def resources(cpus: int, gpus: int = 0) -> Resources:
    """A request for CPUs and GPUs, as Ray takes it."""
    return {"GPU": gpus, "CPU": cpus} if gpus else {"CPU": cpus}


def describe_resources(amounts: Resources) -> str:
    """Resources in words, such as "1 GPU and 4 CPUs"."""
    return " and ".join(plural(amount, kind) for kind, amount in amounts.items())


def autoscaling_hint(wait: float) -> str:
    """A sentence, led by a space, that suggests waiting for nodes. Empty if the user did wait."""
    return "" if wait else f" If the cluster autoscales, give it some minutes with {spell('wait')}."


@contextmanager
def reserved(
    bundles: Sequence[Resources], seconds: float, strategy: str = "PACK", nodes: Sequence[str] = ()
) -> Iterator[bool]:
    """Ask for resources, which makes an autoscaler add nodes, and hold them for a block.

    Yields whether they came within ``seconds``. ``nodes`` may give the node of each bundle.
    """
    from ray.util import placement_group, remove_placement_group

    selectors = [node_selector([node]) for node in nodes]
    group = placement_group(list(bundles), strategy, bundle_label_selector=selectors or None)
    try:
        deadline = time.monotonic() + seconds
        is_ready = group.wait(1)
        while not is_ready and time.monotonic() < deadline:
            is_ready = group.wait(1)  # In short waits, since one cannot be interrupted.
        yield is_ready
    finally:
        remove_placement_group(group)


def poll_free_resources(
    is_enough: Callable[[dict[str, Resources]], bool], seconds: float
) -> dict[str, Resources]:
    """What each node has free, by its id, once that is enough or the time is up.

    The resources of work that has ended take a moment to show as free.
    """
    from distsec.cluster.compat import ray_core

    deadline = time.monotonic() + seconds
    while True:
        free = ray_core.free_resources()
        if is_enough(free) or time.monotonic() >= deadline:
            return free
        time.sleep(0.1)


def _wait_for_free(workers: int, each: Resources) -> Collection[Resources]:
    def is_enough(free: dict[str, Resources]) -> bool:
        return _workers_that_fit(free.values(), each) >= workers

    return poll_free_resources(is_enough, _RELEASE_SECONDS).values()


def _require_nodes(workers: int, each: Resources, wait: float, cpus_option: str) -> list[Resources]:
    """Return each node's resources, busy or not. Refuse a cluster that is too small."""
    if wait:
        with reserved([each] * workers, 60 * wait):
            pass
    total = [resources(node.cpus, node.gpus) for node in live_nodes()]
    if _workers_that_fit(total, each) >= workers:
        return total
    if "GPU" in each and not any("GPU" in node for node in total):
        fix = f"Leave out {spell('gpu', True)}."
    elif each["CPU"] > 1:
        fix = f"Lower {spell('workers')} or {spell(cpus_option)}, or add nodes."
    else:
        fix = f"Lower {spell('workers')}, or add nodes."
    raise _shortage(workers, each, total, "", fix + autoscaling_hint(wait))


def _workers_that_fit(nodes: Collection[Resources], each: Resources) -> int:
    return sum(int(min(node.get(kind, 0) // each[kind] for kind in each)) for node in nodes)


def _shortage(
    workers: int, each: Resources, nodes: Collection[Resources], state: str, fix: str
) -> InputError:
    needed = describe_resources({kind: workers * each[kind] for kind in each})
    present = describe_resources({kind: sum(node.get(kind, 0) for node in nodes) for kind in each})
    return InputError(
        f"Cannot start {plural(workers, 'worker')} with {needed} in all: the cluster has {present}"
        f"{state}, which is enough for {_workers_that_fit(nodes, each)}. {fix}"
    )

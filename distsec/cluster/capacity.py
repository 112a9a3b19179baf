"""Whether the cluster can supply a number of workers, since Ray would wait for them for ever."""

import time
from dataclasses import dataclass

from distsec.errors import InputError

_RELEASE_SECONDS = 5  # What an ending job held takes a moment to show as free.


@dataclass(frozen=True)
class Crew:
    workers: int
    cpus: int
    """For each worker."""
    gpu: bool


def hire(workers: int | None, cpus: int, gpu: bool, useful: int) -> Crew:
    """The workers asked for or, without a number, as many as are free and ``useful``."""
    import ray

    from distsec.cluster import ray_private

    def room(nodes: list[dict[str, float]]) -> int:
        fits = [(node.get("CPU", 0) // cpus, node.get("GPU", 0)) for node in nodes]
        return int(sum(min(fit) if gpu else fit[0] for fit in fits))

    def shortage(nodes: list[dict[str, float]], state: str, mend: str) -> InputError:
        kinds = {"GPU": 1, "CPU": cpus} if gpu else {"CPU": cpus}
        need = " and ".join(_count(each * least, kind) for kind, each in kinds.items())
        have = " and ".join(_count(sum(n.get(kind, 0) for n in nodes), kind) for kind in kinds)
        return InputError(
            f"Cannot start {_count(least, 'worker')} with {need} in all: the cluster has {have}"
            f"{state}, which is room for {room(nodes)}. {mend}"
        )

    least = workers or 1
    whole = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if room(whole) < least:
        no_gpu = gpu and not any(node.get("GPU") for node in whole)
        lower = "--workers" + " or --cpus-per-worker" * (cpus > 1)
        raise shortage(whole, "", "Leave out --gpu." if no_gpu else f"Lower {lower}, or add nodes.")
    deadline = time.monotonic() + _RELEASE_SECONDS
    while room(free := ray_private.free_resources()) < least:
        if time.monotonic() > deadline:
            raise shortage(free, " free", "Wait for other work to end, or lower --workers.")
        time.sleep(0.1)
    return Crew(workers or min(room(free), useful), cpus, gpu)


def _count(number: float, noun: str) -> str:
    return f"{number:g} {noun}{'s' * (number != 1)}"

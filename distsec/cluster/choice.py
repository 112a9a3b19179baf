"""Chooses where files are read: small input in this process, and large input on Ray."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import pyarrow as pa

from distsec.cluster.capacity import free_cpus, plan_trial_workers
from distsec.cluster.executor import Executor
from distsec.cluster.ray_executor import RayExecutor
from distsec.cluster.session import is_connected, is_jobs_url, ray_session
from distsec.cluster.thread_executor import ThreadExecutor
from distsec.core.sources import InBlocks, InMemory, Source

MIN_BYTES_FOR_RAY = 32 << 20
"""Less text than this is read before the workers would have started."""
_PACKED_SUFFIXES = (".gz", ".zst", ".bz2", ".lz4", ".parquet", ".pq")
_PACKING_RATIO = 8
_MIN_GZIP_BYTES = 256 << 10
_MAX_GZIP_BYTES = MIN_BYTES_FOR_RAY // _PACKING_RATIO
"""A gzip file between these sizes is asked how well it is packed, since that decides."""
_MAX_THREADS = 8


def unpacked_size(files: Sequence[Source]) -> int:
    """About how many bytes these files would have as plain text."""
    return sum(map(_unpacked_size, files))


def _unpacked_size(file: Source) -> int:
    size = file.size()
    if isinstance(file, InMemory) or file.suffix not in _PACKED_SUFFIXES:
        return size
    guess = size * _PACKING_RATIO
    if file.suffix != ".gz" or not _MIN_GZIP_BYTES <= size < _MAX_GZIP_BYTES:
        return guess
    # Gzip ends with the size of its last member's text, modulo 4 GiB.
    with file.open_file() as packed:
        stated = int.from_bytes(packed.read_at(4, size - 4), "little")
    return max(guess, stated)


def is_large(files: Sequence[Source]) -> bool:
    """Whether files are worth reading on Ray. A Ray dataset is there already."""
    is_on_ray = any(isinstance(file, InBlocks) for file in files)
    return is_on_ray or unpacked_size(files) >= MIN_BYTES_FOR_RAY


def uses_cluster(files: Sequence[Source], address: str | None) -> bool:
    """Whether large files go to a cluster, which is named or is in use already."""
    variable = os.environ.get("RAY_ADDRESS")
    has_cluster = address or is_connected() or (variable and not is_jobs_url(variable))
    return bool(has_cluster) and is_large(files)


@contextmanager
def streaming_executor(
    files: Sequence[Source], address: str | None, on_ray: bool
) -> Iterator[Executor]:
    """The executor of a command that needs no Ray: threads, or else Ray if it has a free CPU.

    A table in memory stays in this process.
    """
    if on_ray and not any(isinstance(file, InMemory) for file in files):
        with ray_session(address, log_file=os.devnull):
            if free_cpus():  # With none, the tasks would wait in silence.
                yield RayExecutor().for_files(files)
                return
    # Parsing and scoring both release the interpreter lock.
    with closing(ThreadExecutor(min(pa.cpu_count(), _MAX_THREADS))) as threads:
        yield threads


@contextmanager
def holding_executor(
    files: Sequence[Source], address: str | None, wait: float
) -> Iterator[Executor]:
    """The executor of a command that keeps its rows: this thread, or for large files Ray."""
    if not is_large(files):
        yield Executor()
        return
    with ray_session(address, log_file=os.devnull):
        plan_trial_workers(None, 1, wait)  # Refuses a cluster that has no CPU.
        yield RayExecutor().for_files(files)

"""Runs the learners under Ray Train's ``TorchTrainer``.

Checkpoints travel through an actor to the caller, not through ``ray.train.report``. The caller
can then charge each before it is stored, a worker that outlives its run can store nothing, and the
nodes need no shared disk.
"""

import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import ray
import ray.train
import torch
from ray.exceptions import RayError
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, get_device
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from distsec.cluster.capacity import Crew
from distsec.cluster.train_backend import OwnGroup
from distsec.cluster.train_private import FailureConfig, LeanTrainer, RunConfig, ScalingConfig
from distsec.deep.checkpoint import Checkpoint
from distsec.deep.group import Group, connected
from distsec.deep.learner import Learner, tuned_for_training
from distsec.deep.mailbox import Mailbox
from distsec.deep.plan import Plan
from distsec.errors import InputError

MAX_RESTARTS = 3
_POLL_SECONDS = 0.1
Shard = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class _Job:
    plan: Plan
    shards: list[Any]
    """References, so that each worker fetches its own alone."""
    mailbox: Any
    threads: int


def fit(
    plan: Plan,
    start: Checkpoint,
    shards: Sequence[Shard],
    crew: Crew,
    save: Callable[[int, bytes], None],
    *,
    lasting: bool = True,
) -> int:
    """Take the plan's remaining steps, and say how often the workers had to start again.

    ``save`` gets each checkpoint's step and content, in order, on another thread. ``lasting``
    says that the connection to Ray outlives an interrupt, which must then free the workers.
    """
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    mailbox = (
        ray.remote(Mailbox)
        .options(num_cpus=0, scheduling_strategy=here)
        .remote(start.step, start.to_bytes())
    )
    job = _Job(plan, [ray.put(shard) for shard in shards], mailbox, crew.cpus)
    ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        collecting = pool.submit(_collect, mailbox, start.step, save, ended)
        try:
            _run_trainer(job, crew, lasting)
        finally:
            ended.set()
    attempts, step = collecting.result()
    if step < plan.steps:
        raise InputError(f"The workers stopped at step {step:,}. Add --resume to continue.")
    return attempts - 1


def _run_trainer(job: _Job, crew: Crew, lasting: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        trainer = LeanTrainer(
            lambda: _work(job),
            torch_config=cast(TorchConfig, OwnGroup()),
            scaling_config=ScalingConfig(
                num_workers=crew.workers,
                use_gpu=crew.gpu,
                resources_per_worker={"CPU": crew.cpus, "GPU": int(crew.gpu)},
            ),
            run_config=RunConfig(
                storage_path=scratch,
                # Without the second limit, Ray waits for lost nodes for ever.
                failure_config=FailureConfig(
                    max_failures=MAX_RESTARTS, controller_failure_limit=MAX_RESTARTS
                ),
            ),
        )
        try:
            trainer.fit()
        except KeyboardInterrupt:
            if lasting:
                trainer.abort()
            raise
        except (ray.train.TrainingFailedError, RayError) as error:
            raise InputError(
                f"Training failed: {str(error).strip().splitlines()[-1]} Ray's log says more. "
                "Once that is mended, add --resume to continue."
            ) from error


def _work(job: _Job) -> None:
    context = ray.train.get_context()
    group = Group(context.get_world_rank(), context.get_world_size(), get_device())
    torch.set_num_threads(job.threads)
    if group.device.type == "cuda":
        torch.cuda.set_device(group.device)
    attempt = ray.get(job.mailbox.begin.remote()) if group.rank == 0 else None

    def post(checkpoint: Checkpoint) -> bool:
        return ray.get(job.mailbox.post.remote(attempt, checkpoint.step, checkpoint.to_bytes()))

    # Connecting waits for the first worker, so all read the mailbox after the attempt began.
    with connected(group, ray.util.get_node_ip_address(), broadcast_from_rank_zero):
        start = Checkpoint.from_bytes(ray.get(job.mailbox.newest.remote()))
        grids, y = ray.get(job.shards[group.rank])
        with tuned_for_training():
            Learner(job.plan, start, grids, y, group).run(post)


def _collect(
    mailbox: Any, step: int, save: Callable[[int, bytes], None], ended: threading.Event
) -> tuple[int, int]:
    """The number of attempts and the last step. However this ends, the workers are told to stop."""
    try:
        while True:
            last = ended.wait(_POLL_SECONDS)
            attempts, step, checkpoint = ray.get(mailbox.after.remote(step))
            if checkpoint is not None:
                save(step, checkpoint)
            if last:
                return attempts, step
    finally:
        with suppress(RayError):
            ray.get(mailbox.close.remote())

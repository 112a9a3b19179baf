"""Ray Core's private names. ``pyproject.toml`` bounds Ray to the version checked here."""

from collections.abc import Iterator
from contextlib import contextmanager
from logging import Logger
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants, services, state, utils, worker
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]


@contextmanager
def loopback_without_api_server() -> Iterator[None]:
    """Make ``ray.init`` bind to loopback and leave out the process that calls the outside.

    The API server asks three cloud metadata services who hosts the machine, whatever the usage
    statistics setting is. Tune, Train, Data and Serve do not need it. Ray reads the loopback
    switch when it is imported, which may have happened already.
    """
    with (
        patch.object(services, "start_api_server", return_value=(None, None)),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield


@contextmanager
def errors_to(logger: Logger) -> Iterator[None]:
    """Log the cluster's reports of dead workers and the like, which Ray prints to stdout."""

    def log(data: dict[str, Any], ignore_prefix: bool = False) -> None:
        logger.warning("\n".join(data["lines"]))

    with patch.object(worker, "print_to_stdstream", log):
        yield


@contextmanager
def without_sigterm_handler() -> Iterator[None]:
    with patch.object(utils, "set_sigterm_handler"):
        yield


def forget_token() -> None:
    """Make Ray read ``RAY_AUTH_TOKEN`` again; it keeps the first one that it sees."""
    AuthenticationTokenLoader.instance().reset_cache()


def node_process_ids() -> list[int]:
    """The processes that ``ray.init`` started directly, if it started a node."""
    node = worker._global_node if ray.is_initialized() else None
    if node is None:
        return []
    return [info.process.pid for infos in node.all_processes.values() for info in infos]


def free_resources() -> list[dict[str, float]]:
    """What each live node has that no task or actor holds."""
    return list(state.available_resources_per_node().values())

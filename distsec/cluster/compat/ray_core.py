"""Ray Core's private names. Each patch says what it guards."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from logging import Logger
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

from distsec.cluster.compat import missing_name, private_attribute, require

_constants = require("ray._private.ray_constants", "ENABLE_RAY_CLUSTER")
_node = require(
    "ray._private.node",
    "Node.gcs_address",
    "Node.get_session_dir_path",
    "Node.kill_all_processes",
    "Node.node_ip_address",
)
_parameter = require("ray._private.parameter", "RayParams")
_raylet = require(
    "ray._raylet",
    "AuthenticationTokenLoader.instance",
    "AuthenticationTokenLoader.reset_cache",
    "Config.initialize",
    "GcsClient",
)
_services = require("ray._private.services", "ConsolePopen", "start_api_server")
_state = require("ray._private.state", "available_resources_per_node")
_utils = require(
    "ray._private.utils", "detect_fate_sharing_support", "get_num_cpus", "set_sigterm_handler"
)
_worker = require("ray._private.worker", "_global_node", "print_to_stdstream")


def init(temp_folder: str | None = None, **options: Any) -> None:
    """Call ``ray.init``. A new Ray keeps its logs and sockets in ``temp_folder``."""
    try:
        ray.init(_temp_dir=temp_folder, **options)
    except RuntimeError as error:
        if str(error).endswith(": _temp_dir"):
            raise missing_name("ray.init(_temp_dir=)") from error
        raise


@contextmanager
def loopback_without_api_server() -> Iterator[None]:
    """Make ``ray.init`` bind to loopback and leave out its API server. This guards privacy.

    The API server asks three cloud metadata services who hosts the machine, whatever the usage
    statistics setting is. Tune, Train, Data and Serve do not need it. Ray reads the loopback
    switch when it is imported, which may have happened already.
    """
    with (
        patch.object(_services, "start_api_server", return_value=(None, None)),
        patch.object(_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield


def reload_authentication() -> None:
    """Make Ray read ``RAY_AUTH_MODE`` and ``RAY_AUTH_TOKEN`` again. This guards privacy.

    Ray keeps the first mode and the first token that it sees.
    """
    _raylet.Config.initialize("")
    _raylet.AuthenticationTokenLoader.instance().reset_cache()


def in_own_process_groups() -> AbstractContextManager[Any]:
    """Start Ray's processes outside this process's group. This guards a clean exit.

    A signal to the group, as from ``timeout`` or a closed terminal, would end Ray while it is in
    use. Where the kernel cannot end Ray's processes with this one, Ray's reaper needs the group.
    """
    popen = _services.ConsolePopen
    if _utils.detect_fate_sharing_support():
        popen = partial(popen, process_group=0)
    return patch.object(_services, "ConsolePopen", popen)


def without_sigterm_handler() -> AbstractContextManager[Any]:
    """Keep Ray from replacing the caller's SIGTERM handler. This guards a clean exit."""
    return patch.object(_utils, "set_sigterm_handler")


def cluster_errors_to(logger: Logger) -> AbstractContextManager[Any]:
    """Log Ray's reports of dead workers and the like. This keeps them out of a result on stdout."""

    def log(data: dict[str, Any], ignore_prefix: bool = False) -> None:
        logger.warning("\n".join(data["lines"]))

    return patch.object(_worker, "print_to_stdstream", log)


def has_node_here(address: str) -> bool:
    """Whether this machine is in a cluster. ``ray.init`` aborts the process where it is not."""
    get_nodes = private_attribute(_raylet.GcsClient(address=address), "get_all_node_info")
    return any(
        node.state == node.ALIVE and Path(private_attribute(node, "raylet_socket_name")).exists()
        for node in get_nodes(timeout=30).values()
    )


def own_node() -> Any:
    """The node that ``ray.init`` started or joined, if any."""
    return _worker._global_node if ray.is_initialized() else None


def process_ids(node: Any) -> list[int]:
    """The processes that were started directly for a node."""
    by_kind = private_attribute(node, "all_processes")
    return [info.process.pid for infos in by_kind.values() for info in infos]


def start_node(cpus: int, gpus: int, store_bytes: int) -> Any:
    """Add a node to a private Ray. ``ray start`` would listen beyond loopback."""
    head = own_node()
    params = _parameter.RayParams(
        gcs_address=head.gcs_address,
        node_ip_address=head.node_ip_address,
        num_cpus=cpus,
        num_gpus=gpus,
        object_store_memory=store_bytes,
        node_manager_port=0,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=None,
        include_log_monitor=False,  # It polls for lines to send to drivers, and none wants them.
    )
    return _node.Node(params, head=False, shutdown_at_exit=False, spawn_reaper=True)


def stop_node(node: Any) -> None:
    """Stop a node that ``start_node`` added."""
    node.kill_all_processes(check_alive=False, allow_graceful=False)


def without_grace_period() -> AbstractContextManager[Any]:
    """Make ``ray.shutdown`` kill a private Ray at once. It would else wait a second first."""
    kill = _node.Node.kill_all_processes

    def kill_at_once(node: Any, **options: Any) -> None:
        kill(node, **options | {"allow_graceful": False})

    return patch.object(_node.Node, "kill_all_processes", kill_at_once)


def session_folder() -> Path:
    """Ray's folder on this node. The dashboard serves the files of ``logs`` in it."""
    return Path(own_node().get_session_dir_path())


def free_resources() -> dict[str, dict[str, float]]:
    """The resources that no task or actor holds, by the id of each live node."""
    return dict(_state.available_resources_per_node())


def cpu_quota() -> int:
    """The number of this machine's CPUs, or its container's share of them."""
    return max(int(_utils.get_num_cpus(override_docker_cpu_warning=True)), 1)

"""Starts a private Ray or joins a cluster, for the length of a ``with`` block."""

import os
import secrets
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any
from urllib.parse import urlsplit

from distsec.cluster.logs import ray_log
from distsec.cluster.processes import first_signal_deferred, killing_leftovers, python_handlers
from distsec.core.errors import InputError
from distsec.core.spelling import spell

TOKEN_FIX = (
    "The token is missing or wrong: put the cluster's in RAY_AUTH_TOKEN or ~/.ray/auth_token, and "
    "on Ray 2.60 set RAY_AUTH_MODE=token. If the cluster has none, set RAY_AUTH_MODE=disabled."
)
_PRIVATE_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name: bind to loopback, on Linux too.
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Or the workers of one stage are gone by the next, and new ones import everything again.
    "RAY_idle_worker_killing_time_threshold_ms": "120000",
    # It has no dashboard, so nothing would read these reports.
    "RAY_task_events_report_interval_ms": "0",
}
_LOOPBACK = "127.0.0.1,localhost,::1"
_LONGEST_TEMP_PATH = 20  # Ray's socket paths add 80 bytes, and may be 103 in all.


@contextmanager
def ray_session(address: str | None = None, *, log_file: str | None = None) -> Iterator[None]:
    """Use the Ray that this process is connected to, join a cluster, or start a private Ray.

    Calls inside the block share that Ray. A private Ray listens on loopback, demands a random
    token, makes no outside request, and is gone after the block.

    Args:
        address: A cluster's HOST:PORT, "auto" for the cluster on this machine, or "local" for a
            private Ray. The default is ``RAY_ADDRESS``, or else a private Ray.
        log_file: A file that takes Ray's log messages in place of the terminal.

    Example:
        >>> with distsec.ray_session():
        ...     result = distsec.assess("runs/first", "flows.csv", address="local")
        >>> len(result["nodes"])
        1
    """
    address = _resolve_address(address)
    import ray

    with ray_log(log_file):
        if ray.is_initialized():
            yield
        else:
            with private_ray() if address == "local" else _joined_cluster(address):
                yield


def starts_private_ray(address: str | None) -> bool:
    """Whether ``ray_session`` would start a Ray of its own."""
    return _resolve_address(address) == "local" and not is_connected()


def is_connected() -> bool:
    """Whether this process is connected to a Ray. Asking does not import Ray."""
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def is_jobs_url(address: str | None) -> bool:
    """Whether an address is that of a Jobs API, not of a cluster to join."""
    return (address or "").lower().startswith(("http://", "https://"))


@contextmanager
def set_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of a block."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def no_proxy_for_loopback() -> dict[str, str]:
    """The variables that keep Ray from calling its own node through the user's HTTP proxy."""
    given = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    hosts = given if given == "*" else ",".join(filter(None, [given, _LOOPBACK]))
    return {"no_proxy": hosts, "no_grpc_proxy": f"{_LOOPBACK},{hosts}"}


@contextmanager
def private_ray(**options: Any) -> Iterator[None]:
    """Run a private Ray for the length of a block. It takes the options of ``ray.init``."""
    from distsec.cluster.compat import ray_core

    token = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    parent = tempfile.gettempdir()
    if len(parent.encode()) > _LONGEST_TEMP_PATH:
        parent = "/tmp"
    with ExitStack() as stack:
        stack.callback(ray_core.reload_authentication)
        stack.enter_context(set_environment(_PRIVATE_SETTINGS | token | no_proxy_for_loopback()))
        temp_folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="ray", dir=parent, ignore_cleanup_errors=True)
        )
        stack.enter_context(ray_core.loopback_without_api_server())
        stack.enter_context(ray_core.in_own_process_groups())
        stack.callback(_stop_private_ray)
        ray_core.reload_authentication()
        _init(address="local", include_dashboard=False, temp_folder=temp_folder, **options)
        yield


def _resolve_address(address: str | None) -> str:
    return address or os.environ.get("RAY_ADDRESS") or "local"


def _init(**options: Any) -> None:
    """Connect to Ray, and leave any SIGTERM handler of the caller's in place."""
    from distsec.cluster.compat import ray_core

    has_handler = callable(signal.getsignal(signal.SIGTERM))
    keeping_handler = ray_core.without_sigterm_handler() if has_handler else nullcontext()
    with keeping_handler, first_signal_deferred():
        ray_core.init(log_to_driver=False, **options)


def _stop_private_ray() -> None:
    from distsec.cluster.compat import ray_core

    with killing_leftovers(ray_core.own_node()), ray_core.without_grace_period():
        _disconnect()


def _disconnect() -> None:
    import ray

    ray.shutdown()
    for number, handler in python_handlers(signal.SIGTERM).items():
        signal.signal(number, handler)  # Ray has reset it behind Python's back.


@contextmanager
def _joined_cluster(address: str) -> Iterator[None]:
    import ray

    from distsec.cluster.compat import ray_core

    if is_jobs_url(address):
        raise InputError(
            f"{address} is a Jobs API, which takes job files: `distsec submit JOB.yaml`. To join "
            f"a cluster from one of its machines, give {spell('address')} or RAY_ADDRESS as "
            "HOST:PORT."
        )
    if address != "auto":
        _require_listener(address)
    try:
        if address != "auto" and not ray_core.has_node_here(address):
            raise ValueError(
                "This machine is none of its nodes. Run the command on one, or send a job with "
                "`distsec submit JOB.yaml --address http://HOST:8265`."
            )
        _init(address=address)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        ray.shutdown()
        reason = " ".join(str(error).split())
        if isinstance(error, ray.exceptions.AuthenticationError):
            reason = TOKEN_FIX
        elif reason.startswith("Version mismatch"):
            reason += ". Install the cluster's versions here, or use `distsec submit`."
        raise InputError(f"Cannot join the Ray cluster at {address}. {reason}") from error
    except KeyboardInterrupt:
        ray.shutdown()
        raise
    try:
        yield
    finally:
        _disconnect()


def _require_listener(address: str) -> None:
    """Refuse an address at which no Ray listens. Ray itself would retry it for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if "://" in address or not parts.hostname or not parts.port:
            raise ValueError("it is not HOST:PORT")
        with socket.create_connection((parts.hostname, parts.port), timeout=5) as connection:
            connection.sendall(b"GET /api/version HTTP/1.0\r\n\r\n")
            with suppress(OSError):
                if connection.recv(5) == b"HTTP/":
                    raise ValueError(f"a web server does; a Jobs API is named as http://{address}")
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error}). Give {spell('address')} or "
            "RAY_ADDRESS as the head's HOST:PORT, or neither for a private local Ray."
        ) from error

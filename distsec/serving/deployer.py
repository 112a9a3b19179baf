"""One command's dealings with Ray Serve, which others may be using too."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ray import serve
from ray.exceptions import RayError
from ray.serve.config import ControllerOptions
from ray.serve.exceptions import RayServeException

from distsec.cluster import serve_private
from distsec.errors import InputError
from distsec.serving import apps, gate
from distsec.serving.access import Access
from distsec.serving.front import MODEL_DEPLOYMENT
from distsec.serving.package import Package
from distsec.serving.routes import ROUTES

ENVIRONMENT = {
    gate.VARIABLE: gate.IMPORT_PATH,
    # Nothing blocks these loops, and each hand-over between threads costs latency.
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    # Straight from proxy to replica, not through the object store. Answers can pass gRPC's 4 MB.
    "RAY_SERVE_PROXY_USE_GRPC": "1",
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(2**31 - 1),
}
FRONT = "distsec"
_START_SECONDS = 600


class Deployer:
    def __init__(self, access: Access, replicas: tuple[int, int], owner: str) -> None:
        self._access, self._replicas, self._owner = access, replicas, owner
        self.found_running = serve_private.is_running()
        self._before = serve_private.applications() if self.found_running else []
        self._versions: dict[str, str] = {}
        self._created: set[str] = set()
        self._notes: list[str] = []

    def join(self, host: str | None, port: int | None) -> None:
        """A running Serve keeps its address, whatever it is asked for."""
        own_host, own_port = serve_private.http_address()
        if host not in (None, own_host) or port not in (None, 0, own_port):
            raise InputError(
                f"Serve already runs on this cluster at {own_host}, port {own_port}, and cannot "
                "move. Leave out --host and --port, or run `serve shutdown` first."
            )
        self._access.require_safe(own_host)
        if serve_private.proxy_variable(gate.VARIABLE) != gate.IMPORT_PATH:
            self._notes.append(
                "This Serve's proxy buffers bodies of any size before a model can refuse them. "
                f"Restart Serve with {gate.VARIABLE}={gate.IMPORT_PATH}."
            )

    def start(self, host: str, port: int) -> None:
        if self.found_running:
            return
        try:
            serve.start(
                http_options={"host": host, "port": port},
                logging_config={"enable_access_log": False},
                controller_options=ControllerOptions(runtime_env={"env_vars": ENVIRONMENT}),
            )
        except (RayError, RuntimeError, TimeoutError) as error:
            reason = _last_line(str(error))
            raise InputError(f"Serve did not start on {host}, port {port}: {reason}") from error

    def deploy(self, packages: Mapping[str, Package]) -> None:
        targets = [self._target(name, package) for name, package in packages.items()]
        at_root = next((app for app in self._before if app.route == "/"), None)
        if at_root is None or apps.FRONT_DEPLOYMENT in at_root.deployments:
            name = at_root.name if at_root else FRONT
            targets.append(serve.RunTarget(apps.bind_front(self._access), name, "/"))
        else:
            self._notes.append(
                f"The application {at_root.name!r} holds /, so only the models' own routes are up."
            )
        self._run(targets, threading.Event())
        self._versions |= {name: package.manifest.version for name, package in packages.items()}

    def update(self, name: str, package: Package, stop: threading.Event) -> bool:
        """Whether a new version now serves. Setting ``stop`` ends the wait for it."""
        if package.manifest.version == self._versions[name]:
            return False
        self._versions[name] = ""
        self._run([self._target(name, package)], stop)
        self._versions[name] = package.manifest.version
        return not stop.is_set()

    def withdraw(self) -> None:
        """Remove what this command created and no one has replaced since."""
        if not serve_private.is_running():
            return
        present = serve_private.applications()
        ours = {app.name for app in present if app.name in self._created and self._owns(app)}
        others = [app for app in present if app.name not in ours]
        if any(MODEL_DEPLOYMENT in app.deployments for app in others):
            ours.discard(FRONT)
        if not self.found_running and not others:
            serve.shutdown()
            return
        for name in ours:
            serve.delete(name)

    def summary(self, packages: Mapping[str, Package]) -> dict[str, Any]:
        host, port = serve_private.http_address()
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        models = [
            {
                "name": name,
                "kind": package.manifest.kind,
                "version": package.manifest.version,
                "routes": [f"/v1/models/{name}/{route}" for route in ROUTES[package.manifest.kind]],
            }
            for name, package in packages.items()
        ]
        keyed = self._access.digest is not None
        return {"url": url, "api_key": keyed, "models": models, "notes": self._notes}

    def _target(self, name: str, package: Package) -> serve.RunTarget:
        route = f"/v1/models/{name}"
        there = next((app for app in self._before if app.route == route), None)
        if there and MODEL_DEPLOYMENT not in there.deployments:
            raise InputError(f"The application {there.name!r} holds {route}. Choose another name.")
        bound = apps.bind_model(name, package, self._access, self._replicas, self._owner)
        return serve.RunTarget(bound, there.name if there else f"distsec-{name}", route)

    def _run(self, targets: list[serve.RunTarget], stop: threading.Event) -> None:
        names = {target.name for target in targets}
        self._created |= names - {app.name for app in self._before}
        serve.run_many(targets, wait_for_applications_running=False)
        deadline = time.monotonic() + _START_SECONDS
        while not stop.wait(0.1):
            states = {n: s for n, s in serve.status().applications.items() if n in names}
            waiting = {n: s for n, s in states.items() if s.status != "RUNNING"}
            if not waiting:
                serve_private.wait_for_proxies()
                return
            for name, state in waiting.items():
                if state.status == "DEPLOY_FAILED" or time.monotonic() > deadline:
                    messages = [part.message for part in state.deployments.values()]
                    reason = _last_line("\n".join([state.message, *messages]))
                    raise InputError(f"The application {name!r} did not start: {reason}")

    def _owns(self, app: serve_private.App) -> bool:
        if MODEL_DEPLOYMENT in app.deployments and app.replicas:
            with suppress(RayError, RayServeException, TimeoutError):
                handle = serve.get_app_handle(app.name)
                return handle.owner.remote().result(timeout_s=5) == self._owner
        return True


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]

"""Network security analytics on Ray.

Names load on first use, so that importing the package loads neither Ray nor LightGBM.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from distsec.errors import InputError

if TYPE_CHECKING:
    from distsec.cluster.session import ray_session
    from distsec.jobs.manage import fetch_job, job_logs, list_jobs, stop_job
    from distsec.jobs.run import run
    from distsec.jobs.submit import scale, submit
    from distsec.search.tune_searcher import SparrowSearch
    from distsec.serving.server import serve
    from distsec.workflows.demo import demo
    from distsec.workflows.flows.assess import assess
    from distsec.workflows.flows.context import context
    from distsec.workflows.flows.evaluate import evaluate
    from distsec.workflows.flows.predict import predict
    from distsec.workflows.follow.command import follow
    from distsec.workflows.forecast.command import forecast
    from distsec.workflows.grade.command import grade
    from distsec.workflows.load import load
    from distsec.workflows.mine.command import mine
    from distsec.workflows.reliability.command import reliability
    from distsec.workflows.reproduce.command import reproduce
    from distsec.workflows.train.command import train
    from distsec.workflows.tune.command import tune

__all__ = [
    "InputError",
    "SparrowSearch",
    "assess",
    "context",
    "demo",
    "evaluate",
    "fetch_job",
    "follow",
    "forecast",
    "grade",
    "job_logs",
    "list_jobs",
    "load",
    "mine",
    "predict",
    "ray_session",
    "reliability",
    "reproduce",
    "run",
    "scale",
    "serve",
    "stop_job",
    "submit",
    "train",
    "tune",
]

_HOMES = {
    "SparrowSearch": "search.tune_searcher",
    "ray_session": "cluster.session",
    "run": "jobs.run",
    "serve": "serving.server",
    **{name: f"workflows.{name}" for name in ("demo", "load")},
    **{name: f"workflows.flows.{name}" for name in ("assess", "context", "evaluate", "predict")},
    **dict.fromkeys(("scale", "submit"), "jobs.submit"),
    **dict.fromkeys(("fetch_job", "job_logs", "list_jobs", "stop_job"), "jobs.manage"),
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("distsec")
    if name not in __all__:
        raise AttributeError(f"module 'distsec' has no attribute {name!r}")
    return getattr(import_module(f"distsec.{_HOMES.get(name, f'workflows.{name}.command')}"), name)

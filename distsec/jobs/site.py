"""Where a job that Ray's Jobs API started keeps its results: in Ray's folder on its node."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distsec.storage import Location

OUT_KEY = "distsec.out"
"""In a job's metadata: the name of its output under ``results_folder``."""


@dataclass(frozen=True)
class Site:
    job_id: str
    out: str | None

    @classmethod
    def current(cls) -> "Site | None":
        metadata = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("metadata")
        job_id = (metadata or {}).get("job_submission_id")
        return cls(job_id, metadata.get(OUT_KEY)) if job_id else None


def results_folder() -> Path:
    """Not the job's working folder, which Ray shares between jobs and clears when it likes."""
    from distsec.cluster import ray_private

    folder = ray_private.session_folder() / "distsec"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def record_of(job_id: str) -> Location:
    """Holds the job's command, where it wrote and, once there is one, its result."""
    return Location.of(results_folder() / f"{job_id}.json")


def default_out(command: str, folder: Any) -> str:
    return f"{folder}/predictions.csv" if command == "predict" else str(folder)

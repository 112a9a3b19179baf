"""``distsec submit`` and ``distsec scale``: run a job file on a cluster, or else here."""

import hashlib
import re
import shlex
import socket
import tempfile
from pathlib import Path
from typing import Any, cast

from distsec.cluster.session import is_jobs_url
from distsec.commands.scale.options import ScaleOptions
from distsec.commands.scale.result import ScaleResult
from distsec.core.errors import InputError, OptionError
from distsec.core.progress import Progress
from distsec.core.spelling import spell
from distsec.core.storage import Location
from distsec.core.uris import is_uri
from distsec.io.write import table_suffix
from distsec.jobs.bundle import pack_inputs
from distsec.jobs.job import Job
from distsec.jobs.manage import fetch
from distsec.jobs.options import SubmitOptions
from distsec.jobs.read import overrides, read_job, read_study
from distsec.jobs.remote import COMMAND_KEY, RemoteCluster, job_status, jobs_url
from distsec.jobs.result import JobResult
from distsec.jobs.run import run_here

_OUT_KEY = "distsec.out"
_INSTALL_SECONDS = 900
_MESSAGE_LINES = 5


def submit(options: SubmitOptions, progress: Progress) -> JobResult:
    """Run a job file through a cluster's Jobs API, or else on a private local Ray."""
    job = read_job(options.job, options.set, **overrides(options))
    if jobs_url(options.address):
        return _run_on_cluster(job, options.address, progress, detach=options.detach)
    if options.detach:
        problem = f"needs a cluster that outlives this command. Pass {spell('address')}."
        raise OptionError("detach", problem, True)
    result = run_here(job, options.address, progress)
    return {
        "job_id": result["job_id"],
        "status": "SUCCEEDED",
        "exit_code": 0,
        "command": job.command,
        "local": True,
        "result": result,
        "notes": [],
    }


def scale(options: ScaleOptions, progress: Progress) -> ScaleResult:
    """Run a SpeedUp study of a job file, through a cluster's Jobs API or else here."""
    job = read_study(options.job, options.set, **overrides(options))
    address = options.address
    if not (is_jobs_url(address) if address else jobs_url(None)):
        return cast(ScaleResult, run_here(job, address, progress))
    ended = _run_on_cluster(job, address, progress, always_fetch=True)
    if ended["status"] != "SUCCEEDED":
        raise InputError(f"The job {ended['job_id']} is {ended['status']}; its log says why.")
    return cast(ScaleResult, ended["result"])


def _run_on_cluster(
    job: Job,
    address: str | None,
    progress: Progress,
    *,
    detach: bool = False,
    always_fetch: bool = False,
) -> JobResult:
    """Submit a job, show its log, and fetch its results.

    An ``out`` that is a URI is written by the cluster and left there. Any other is a place on this
    machine: the job writes on the head, and its results are then fetched.
    """
    _require_lasting_store(job.options.get("track"))
    job_id = job.new_id()
    stays_on_cluster = bool(job.out and is_uri(job.out))
    local_out = job.out if job.out and not stays_on_cluster else f"runs/{job_id}"
    if job.writes and not stays_on_cluster:
        job.require_out_to_resume()
        job = job.changed(out=_out_on_head(job, job_id, local_out))
    cluster = _start(job, job_id, address, local_out, progress)

    which = f"{job_id} --address {shlex.quote(cluster.url)}"
    fetch_command = f"distsec jobs fetch {which}"
    if not stays_on_cluster:
        fetch_command += f" --out {shlex.quote(local_out)}"
        fetch_command += " --overwrite" if job.is_set("overwrite") else ""
    if detach:
        notes = [f"Follow it: distsec jobs logs --follow {which}", f"Then: {fetch_command}"]
        return {**job_status(cluster.info(job_id)), "notes": notes}
    try:
        info = cluster.watch(job_id, progress.say)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"The job goes on. To end it: distsec jobs stop {which}") from None
    if info.status != "SUCCEEDED":
        never_ran = info.status == "FAILED" and info.driver_exit_code is None
        notes = (info.message or "").strip().splitlines()[-_MESSAGE_LINES:] if never_ran else []
        return {**job_status(info), "notes": notes}
    if stays_on_cluster and not always_fetch:
        return {**job_status(info), "out": job.out, "notes": [f"To bring it here: {fetch_command}"]}
    try:
        return fetch(cluster, job_id, local_out, job.is_set("overwrite"))
    except InputError as error:
        raise InputError(f"{error} The job itself succeeded: {fetch_command}") from error


def _require_lasting_store(track: str | None) -> None:
    """Refuse an MLflow store that would lie in the job's working folder, which Ray removes."""
    if not track or track == "databricks":
        return
    if not is_uri(track) or re.match("sqlite:///[^/]", track):
        problem = "names a place on this machine. Give a server's URL, or file:///PATH on the head."
        raise OptionError("track", problem, track)


def _start(
    job: Job, job_id: str, address: str | None, local_out: str, progress: Progress
) -> RemoteCluster:
    """Upload the job with its inputs, and start it."""
    metadata = {COMMAND_KEY: job.command}
    if job.out and not is_uri(job.out):
        metadata[_OUT_KEY] = job.out
    with tempfile.TemporaryDirectory(prefix="distsec") as scratch:
        archive = Path(scratch) / "job.zip"
        extras = _extras(job, pack_inputs(job, archive, progress.say))
        cluster = RemoteCluster(address)
        packages = cluster.packages(extras)
        if job.is_set("resume") and _OUT_KEY in metadata:
            _require_earlier_job(cluster, metadata[_OUT_KEY], local_out)
        environment: dict[str, Any] = {"working_dir": str(archive)}
        if job.install:
            environment["pip"] = {"packages": packages, "pip_check": False}
            environment["config"] = {"setup_timeout_seconds": _INSTALL_SECONDS}
        cluster.start(job_id, ["run", *extras], environment, metadata)
    installing = " Its nodes first install libraries." if job.install else ""
    progress.say(f"Submitted {job_id}.{installing}")
    return cluster


def _out_on_head(job: Job, job_id: str, local_out: str) -> str:
    """Where the job writes on the head. Refuses a ``local_out`` that could not take the results.

    One folder here is one folder there, so that the head refuses, resumes or replaces a run just as
    this machine would.
    """
    place = Location.of(local_out)
    if not job.has_folder:
        from distsec.commands.predict.run import require_predictions

        if getattr(job.parsed(), "parts", False):
            raise InputError(
                f"With {spell('parts', True)}, {spell('out')} must be a place that the nodes can "
                "write, such as s3://bucket/folder."
            )
        require_predictions(place)
        return f"{job_id}/predictions{table_suffix(local_out)}"
    job.changed(out=local_out).check_folder()
    owner = hashlib.sha256(f"{socket.gethostname()} {place.path}".encode()).hexdigest()[:12]
    return f"{owner}/{place.name}"


def _extras(job: Job, uploads: list[str]) -> list[str]:
    """The optional dependencies that the cluster needs for the job's options and its model."""
    work = job.studied or job
    extras = set(work.parsed().extras())
    uploads_network = any(name.endswith("network.json") for name in uploads)
    uploads_forecaster = any(name.endswith("/forecast.json") for name in uploads)
    trains_networks = work.command == "forecast" and not uploads_forecaster and work.parsed().nets
    if uploads_network or trains_networks or job.install == "deep":
        extras.add("deep")
    return sorted(extras)


def _require_earlier_job(cluster: RemoteCluster, out: str, local_out: str) -> None:
    """Refuse to resume what this cluster never ran, which would begin a new privacy budget."""
    if not any((info.metadata or {}).get(_OUT_KEY) == out for info in cluster.submitted()):
        raise InputError(
            f"{cluster.url} has had no job for {local_out} from this machine, so it has nothing to "
            f"resume. Only a run whose {spell('out')} is a URI can move between clusters."
        )

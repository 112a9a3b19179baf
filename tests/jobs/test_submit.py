"""What is sent for a job, and what comes back. The Jobs API here is a recording stand-in."""

import io
import json
import os
import re
import socket
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

import distsec
from distsec import InputError
from distsec.core import requirements
from distsec.core.runs.folder import RunFolder
from distsec.jobs import archive, bundle
from distsec.jobs.read import read_study
from tests.support.helpers import DISTSEC, cli_json, refusal
from tests.support.job_files import written
from tests.support.paths import ROOT

FIXTURE = ROOT / "tests" / "formats" / "v1" / "train" / "flows"


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        api = self.server
        if self.headers["Authorization"] != "Bearer right":
            return self.answer(403, "Forbidden")
        known = {
            "/api/version": {"ray_version": api.ray},
            "/api/v0/cluster_metadata": {"data": {"pythonVersion": api.python}},
            f"/api/jobs/{api.job.get('submission_id')}": {
                "type": "SUBMISSION",
                "status": "PENDING",
                **{key: api.job.get(key) for key in ("submission_id", "entrypoint", "metadata")},
            },
        }
        return self.answer(200 if self.path in known else 404, known.get(self.path))

    def do_PUT(self):
        self.server.uploads.append(zipfile.ZipFile(io.BytesIO(self.body())))
        self.answer(200, None)

    def do_POST(self):
        self.server.job = json.loads(self.body())
        self.answer(200, dict.fromkeys(("job_id", "submission_id"), "id"))

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def answer(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api():
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        server.ray = "2.61.0"
        server.python = "3.11.7"
        server.job = {}
        server.uploads = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def submit(api, file, **env):
    """In a process of its own, since Ray keeps the first token that it sees."""
    command = [*DISTSEC, "submit", file, "--address", api.url, "--detach", "--json"]
    env = os.environ | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "right"} | env
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


@pytest.mark.integration
def test_only_the_package_and_the_named_inputs_are_sent(api):
    written("hunter2", ".env")
    written("b,label\n", "other/flows.csv")
    data = "[flows.csv, other/flows.csv, 's3://bucket/more.csv']"
    file = written(f"command: assess\nmodel: {FIXTURE}\ndata: {data}\ninstall: yes\nout: mine")
    proxy = {"http_proxy": "http://127.0.0.1:1", "no_proxy": ""}
    elsewhere = {"RAY_ADDRESS": "http://127.0.0.1:1", "AWS_SECRET_ACCESS_KEY": "hunter2"}
    done = submit(api, file, **proxy, **elsewhere)
    assert json.loads(done.stdout)["job_id"] == api.job["submission_id"], done.stderr
    inputs, package, about = api.uploads
    model = [f"inputs/model/{part.name}" for part in (FIXTURE / "model").iterdir()]
    assert set(inputs.namelist()) == {"job.yaml", "inputs/flows.csv", "inputs/1/flows.csv", *model}
    sent = yaml.safe_load(inputs.read("job.yaml"))
    assert re.fullmatch(r"\w+/mine", sent.pop("out"))
    assert sent == {
        "command": "assess",
        "model": "inputs/model",
        "data": ["inputs/flows.csv", "inputs/1/flows.csv", "s3://bucket/more.csv"],
    }
    source = Path(distsec.__file__).parent
    files = (f for f in source.rglob("*") if f.is_file() and "__pycache__" not in f.parts)
    assert set(package.namelist()) == {str(file.relative_to(source.parent)) for file in files}
    assert about.namelist() == [f"distsec-{distsec.__version__}.dist-info/METADATA"]
    assert not re.search("hunter2|right|" + re.escape(str(Path.cwd())), json.dumps(api.job))
    packages = api.job["runtime_env"]["pip"]["packages"]
    assert {f"{n}=={requirements.installed(n)}" for n in ("torch", "lightgbm")} < set(packages)
    assert not any("pytest" in line or "+" in line for line in packages)


@pytest.mark.integration
@pytest.mark.parametrize(
    ("ray_version", "python", "token", "message"),
    [
        ("2.40.0", "3.11.7", "right", "runs Ray 2.40.0.*pip install"),
        ("2.61.0", "3.10.2", "right", "runs Python 3.10.2.*3.11 or later"),
        ("2.61.0", "3.11.7", "wrong", "token is missing or wrong.*RAY_AUTH_TOKEN"),
    ],
)
def test_nothing_is_sent_to_a_cluster_that_cannot_run_it(api, ray_version, python, token, message):
    api.ray = ray_version
    api.python = python
    done = submit(api, written("command: tune\ndata: flows.csv"), RAY_AUTH_TOKEN=token)
    assert (done.returncode, done.stderr.count("\n"), api.uploads, api.job) == (2, 1, [], {})
    assert re.search(message, done.stderr)


@pytest.mark.integration
def test_an_address_that_is_dead_or_no_url_is_named(api):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        api.url = f"127.0.0.1:{unused.getsockname()[1]}"
        done = submit(api, written("command: tune\ndata: flows.csv"))
    assert f"No Ray Jobs API answers at http://{api.url} (Connection refused)" in done.stderr
    assert "not a Jobs API" in refusal("jobs", "list", "--address", "ray://127.0.0.1:10001")
    assert "--address" in refusal("jobs", "list")


@pytest.mark.parametrize("limit", ["MAX_ZIPPED", "MAX_UNZIPPED"])
def test_inputs_too_large_to_upload_are_refused(limit, monkeypatch):
    monkeypatch.setattr(bundle, limit, 1 << 20)
    Path("big.csv").write_bytes(os.urandom(3 << 20))
    file = written("command: tune\ndata: [flows.csv, big.csv]")
    message = refusal("submit", file, "--address", "http://127.0.0.1:1")
    assert re.search("big.csv alone has 3 MiB.*s3://", message)


@pytest.mark.integration
def test_a_finished_run_at_home_is_not_replaced_unasked():
    file = written("command: grade\nexample: true\nout: graded")
    assert cli_json("submit", file)["status"] == "SUCCEEDED"
    assert "finished run" in refusal("submit", file, "--address", "http://127.0.0.1:1")


@pytest.mark.parametrize("store", ["mlruns", "sqlite:///mlflow.db"])
def test_a_store_that_would_end_with_the_job_is_refused(store):
    file = written(f"command: tune\ndata: {{synthetic: 500}}\ntrack: {store}")
    assert "a place on this machine" in refusal("submit", file, "--address", "http://127.0.0.1:1")


def test_a_study_logs_none_of_its_models():
    file = written("command: train\ndata: {synthetic: 500}\ntrack: store")
    assert "track" not in read_study(file, []).studied.options


def test_a_node_without_the_libraries_says_which(monkeypatch):
    assert requirements.unmet(["deep"]) == []
    real = requirements.installed
    versions = {"lightgbm": "3.0", "torch": None}
    monkeypatch.setattr(requirements, "installed", lambda name: versions.get(name, real(name)))
    assert [re.split("[<>]", line)[0] for line in requirements.unmet(["deep"])] == list(versions)
    assert len(requirements.unmet([])) == 1


def test_an_archive_restores_a_run_and_writes_nothing_else():
    record = {"command": "train", "out": str(FIXTURE), "result": {}}
    file = Path("run.zip")
    with pytest.raises(InputError, match="Another job has written"):
        archive.pack(record | {"stamp": "of the run that this one replaced"}, file)
    archive.pack(record | {"stamp": RunFolder(str(FIXTURE), "train").stamp()}, file)
    with zipfile.ZipFile(file, "a") as zipped:
        for name in ("../escaped", "model/../../escaped", "notes.txt"):
            zipped.writestr(name, "x")
    for _ in range(2):
        assert archive.unpack(file, "home/run", overwrite=False)[0]["model"] == "home/run/model"

    def files(root):
        found = (f for f in root.rglob("*") if f.is_file() and f.name != ".lock")
        return {f.relative_to(root): f.read_bytes() for f in found}

    assert files(Path("home/run")) == files(FIXTURE)
    assert list(Path().rglob("escaped")) == []
    Path("home/run/metrics.json").write_text("{}")
    with pytest.raises(InputError, match="holds a finished run"):
        archive.unpack(file, "home/run", overwrite=False)
    assert "budgets add up" in archive.unpack(file, "home/run", overwrite=True)[1][0]

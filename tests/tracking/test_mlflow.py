"""Tracking and exporting, against a real MLflow store in a folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import distsec
from distsec.tracking.mlflow_import import using_mlflow
from tests.support.boosting import tuning_in_this_thread
from tests.support.helpers import CLASSES, DISTSEC, cli_json, refusal

pytestmark = pytest.mark.integration
LOAD_AND_SCORE = """
import sys, mlflow, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
model.predict(pandas.read_csv(sys.argv[2])).to_parquet(sys.argv[3])
print(sys.modules["distsec"].__file__)
"""
WITHOUT_NETWORK = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("Reached for", arguments, file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(refuse)
import distsec
from distsec.tracking.mlflow_runs import require_store
"""


@pytest.fixture
def mlflow():
    with using_mlflow() as module:
        yield module


def client_of(mlflow, store):
    return mlflow.MlflowClient(f"sqlite:///{store}/mlflow.db")


def artifacts_of(logged):
    return Path(logged.info.artifact_uri.removeprefix("file://"))


def test_a_tuned_run_is_logged_whole(mlflow, flows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "night shift")
    options = {"out": "run", "trials": 3, "features": "all", "seed": 4}
    with tuning_in_this_thread():
        result = distsec.tune(flows.head(600), track="store", **options)
    assert {path.name for path in tmp_path.iterdir()} == {"run", "store"}
    client = client_of(mlflow, tmp_path / "store")
    logged = client.get_run(result["mlflow_run"])
    assert client.get_experiment(logged.info.experiment_id).name == "night shift"
    assert (logged.info.status, logged.data.params["seed"]) == ("FINISHED", "4")
    assert logged.data.metrics["test_macro_f1"] == result["test"]["macro_f1"]
    children = f"tags.mlflow.parentRunId = '{logged.info.run_id}'"
    trials = client.search_runs([logged.info.experiment_id], children)
    assert {(each.data.params["num_leaves"], each.data.metrics["score"]) for each in trials} == {
        (str(each["params"]["num_leaves"]), each["score"]) for each in result["history"]
    }
    artifacts = artifacts_of(logged)
    assert (artifacts / "report.html").read_text() == (tmp_path / "run/report.html").read_text()
    scores = mlflow.pyfunc.load_model(str(artifacts / "model")).predict(flows)
    pd.testing.assert_frame_equal(scores, distsec.load("run").predict(flows).to_pandas())

    later = distsec.tune(
        flows.head(600), track=f"sqlite:///{tmp_path}/other/mlflow.db", resume=True, **options
    )
    assert client_of(mlflow, tmp_path / "other").get_run(later["mlflow_run"]).data.metrics


def test_of_a_private_run_only_the_model_is_logged(mlflow, flows, tmp_path):
    data = tmp_path / "secret-customer.csv"
    flows.to_csv(data, index=False)
    options = "--classes", CLASSES, "--epochs", 0.2, "--track", tmp_path / "store"
    result = cli_json("train", data, "--out", tmp_path / "secret-run", *options)
    logged = client_of(mlflow, tmp_path / "store").get_run(result["mlflow_run"])
    manifest = json.loads((tmp_path / "secret-run/model/manifest.json").read_text())
    assert logged.data.params == {name: str(value) for name, value in manifest["privacy"].items()}
    assert logged.data.metrics == {}
    assert [path.name for path in artifacts_of(logged).iterdir()] == ["model"]
    copied = artifacts_of(logged) / "model/artifacts/model"
    assert {file.name for file in copied.iterdir()} == {"manifest.json", *manifest["files"]}
    for file in filter(Path.is_file, (tmp_path / "store").rglob("*")):
        assert b"secret-" not in file.read_bytes(), file


@pytest.mark.slow
def test_an_exported_model_scores_as_distsec_does_from_its_own_code(run, flows_csv, tmp_path):
    exported = tmp_path / "exported"
    cli_json("export", run, "--to", "MLflow", "--out", exported)
    assert not [file for file in exported.rglob("*") if file.suffix in (".pkl", ".pickle")]
    assert "distsec" not in (exported / "requirements.txt").read_text()
    command = [sys.executable, "-c", LOAD_AND_SCORE, exported, flows_csv, tmp_path / "out.parquet"]
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    source = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert Path(source.strip()).is_relative_to(exported)
    expected = distsec.load(run).predict(pd.read_csv(flows_csv)).to_pandas()
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)
    assert "exists already" in refusal("export", run, "--to", "mlflow", "--out", exported)


def test_an_export_prints_no_warning_or_progress_bar_of_mlflow(run, tmp_path):
    command = [*DISTSEC, "export", run, "--to", "mlflow"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stderr == ""


@pytest.mark.slow
def test_nothing_leaves_the_machine_where_mlflow_would_send_telemetry(run, tmp_path):
    """MLflow keeps quiet in a test or in CI by itself, so the environment shows neither."""
    script = WITHOUT_NETWORK + (
        "distsec.export(sys.argv[1], to='mlflow')\n"
        "require_store('store')\n"
        "from mlflow.telemetry.client import get_telemetry_client\n"
        "assert get_telemetry_client() is None\n"
    )
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment["HOME"] = str(tmp_path)
    subprocess.run([sys.executable, "-c", script, run], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "mlflow-model" / "MLmodel").exists()


def test_a_store_that_cannot_be_used_is_refused_before_any_work(flows_csv, tmp_path):
    (tmp_path / "mlflow.db").write_text("Not a database, but long enough to have a header. " * 9)
    command = "tune", flows_csv, "--out", tmp_path / "run", "--track"
    assert "Cannot log to MLflow at" in refusal(*command, tmp_path)
    assert "Cannot log to MLflow at" in refusal(*command, "gopher://place")
    assert "no credentials" in refusal(*command, "https://me:secret@localhost/")
    assert not (tmp_path / "run").exists()


def test_a_deleted_experiment_is_refused_before_any_work(mlflow, flows_csv, tmp_path):
    client = client_of(mlflow, tmp_path)
    client.delete_experiment(client.create_experiment("distsec", tmp_path.as_uri()))
    assert "is deleted" in refusal(
        "tune", flows_csv, "--out", tmp_path / "run", "--track", tmp_path
    )
    assert not (tmp_path / "run").exists()

import os
import random
import secrets
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import distsec
from distsec.tables.formats import FEATURES
from distsec.tables.synthetic import training_flows
from tests.helpers import CLASSES
from tests.sensors import connections, written, zeek
from tests.serving import FIXTURE, KEY, NETWORK, serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# Ray runs its workers at a low priority, at which the other process of `make test` starves them.
os.environ.setdefault("RAY_worker_niceness", "0")

# `make test` runs two processes, each with a Ray of its own. These files go to one of them.
_ONE_HALF = {
    "test_deploying",
    "test_page",
    "test_serve",
    "test_privacy",
    "test_grade",
    "test_readme",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(str(item.path.stem in _ONE_HALF)))


@pytest.fixture(autouse=True)
def state_home(tmp_path_factory, monkeypatch):
    """Keeps the state of ``assess --follow`` out of the home folder, and apart for each test."""
    folder = tmp_path_factory.getbasetemp() / "state" / secrets.token_hex(8)
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def ray():
    """One real, private Ray for all tests that run in this process."""
    with distsec.ray_session():
        yield


@pytest.fixture(scope="session")
def flows():
    """Synthetic labelled flows. Tests must copy before changing them."""
    return training_flows(2500, seed=1).to_pandas()


@pytest.fixture(scope="session")
def flows_csv(flows, tmp_path_factory):
    file = tmp_path_factory.mktemp("data") / "flows.csv"
    flows.to_csv(file, index=False)
    return file


@pytest.fixture(scope="session")
def tuned(ray, flows_csv, tmp_path_factory):
    """The result of a finished run with default settings but fewer trials."""
    return distsec.tune(flows_csv, out=tmp_path_factory.mktemp("run"), trials=18)


@pytest.fixture(scope="session")
def run(tuned):
    return Path(tuned["model"]).parent


@pytest.fixture(scope="session")
def trained(ray, flows_csv, tmp_path_factory):
    """The result of a private run with two workers and few epochs."""
    out = tmp_path_factory.mktemp("trained")
    return distsec.train(flows_csv, out=out, classes=CLASSES, epochs=8, workers=2)


@pytest.fixture
def repeatable_secrets(monkeypatch):
    """Makes the secret streams of this process a seeded sequence, for statistical tests."""
    from distsec.deep import stream

    keys = random.Random(0)
    monkeypatch.setattr(stream, "secrets", SimpleNamespace(token_bytes=keys.randbytes))


@pytest.fixture(scope="session")
def real_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("DISTSEC_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set DISTSEC_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def graded(tmp_path_factory):
    """The result of grading the paper's ten cities."""
    return distsec.grade(example=True, out=tmp_path_factory.mktemp("graded"))


@pytest.fixture(scope="session")
def server(run, graded):
    """The command, serving each kind of model with an API key."""
    models = f"flows={run}", f"cities={graded['model']}", f"network={NETWORK}"
    with serving(*models, f"next={FIXTURE / 'forecast'}", key=KEY) as started:
        yield started


@pytest.fixture(scope="session")
def conn_log(tmp_path_factory):
    return written(tmp_path_factory.mktemp("zeek") / "conn.log", zeek(connections(1500)))


@pytest.fixture(scope="session")
def sensor_run(ray, conn_log, tmp_path_factory):
    """The result of tuning on a Zeek log."""
    return distsec.tune(conn_log, out=tmp_path_factory.mktemp("sensor"), trials=2, features="all")


@pytest.fixture(scope="session")
def context_run(ray, conn_log, tmp_path_factory):
    """Of a model that has only the context features to go by."""
    options = {"trials": 2, "features": "all", "context": "300s", "drop": list(FEATURES)}
    return distsec.tune(conn_log, out=tmp_path_factory.mktemp("context"), **options)

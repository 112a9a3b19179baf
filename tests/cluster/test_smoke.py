"""Tune, Train and tasks each work on a private Ray, and nothing listens beyond loopback meanwhile.

These tests also run on the older of the two supported versions of Ray.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import distsec
from tests.support.helpers import CLASSES, is_loopback
from tests.support.watched_commands import command_lines, listening_addresses

pytestmark = [pytest.mark.smoke, pytest.mark.slow]


@pytest.fixture(autouse=True)
def watched_ray(ray):
    """Checks what this process and its descendants ran and listened on during a test."""
    ended = threading.Event()
    addresses = set()
    commands = set()

    def look():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        addresses.update(listening_addresses(processes))
        commands.update(command_lines(processes))

    def watch():
        while not ended.wait(0.5):
            look()
        look()

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        yield
        ended.set()
    watching.result()
    assert addresses
    assert all(map(is_loopback, addresses)), addresses
    assert any("raylet" in command for command in commands)
    assert not any("dashboard.py" in command for command in commands)


def test_tune(flows, tmp_path):
    result = distsec.tune(flows[:600], out=tmp_path, trials=2, features="all", workers=1)
    assert result["trials"] == 2
    assert result["test"]["accuracy"] > 0.7


def test_train(flows, tmp_path):
    small = {"net": "mlp", "epochs": 1, "workers": 2}
    result = distsec.train(flows[:600], out=tmp_path, classes=CLASSES, **small)
    assert distsec.load(result["model"]).classes == CLASSES.split(",")


def test_assess(run, flows, flows_csv):
    result = distsec.assess(run, flows_csv, address="local")
    assert sum(result["nodes"].values()) == result["rows"] == len(flows)

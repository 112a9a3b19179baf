"""The job files in jobs/ run on the private Ray that they start."""

import pytest

from tests.support.paths import ROOT
from tests.support.watched_commands import quiet_result

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize("name", ["tune", "train", "predict", "evaluate", "compare", "grade"])
def test_a_shipped_job_runs_as_it_is_without_a_cluster(name, tmp_path):
    ended = quiet_result("submit", ROOT / "jobs" / f"{name}.yaml", cwd=tmp_path)
    assert (ended["status"], ended["result"]["command"]) == ("SUCCEEDED", name)
    assert (tmp_path / "runs" / ended["job_id"]).exists() == (name != "evaluate")

"""The README's commands, as they stand and in their order."""

import re
import shlex
import subprocess

import pytest

from tests.support.helpers import DISTSEC
from tests.support.paths import ROOT
from tests.support.serving import environment, serving

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.slow
def test_the_commands_run(tmp_path, monkeypatch):
    (tmp_path / "jobs").symlink_to(ROOT / "jobs")
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"(?m)^distsec (\w+ .*(?:--|\.csv|\.yaml|=).*)$", PAGES[0].read_text())
    *commands, (last, *models) = (shlex.split(line, comments=True) for line in lines)
    assert (len(commands), last) == (11, "serve")
    for command in commands:
        ended = subprocess.run(
            [*DISTSEC, *command], capture_output=True, text=True, env=environment(), timeout=600
        )
        assert ended.returncode == 0 and ended.stdout, ended.stderr
        assert not re.search("Warning|WARNING|INFO|Traceback", ended.stderr), ended.stderr
    with serving(*models) as server:
        assert len(server.about["models"]) == len(models)
        assert server.http.get("/").status_code == 200


def test_the_quick_start_runs_commands_of_the_readme():
    shown = re.findall(r"(?m)^\$ (distsec .*)$", (ROOT / "docs" / "quickstart.md").read_text())
    assert shown
    assert [command for command in shown if f"\n{command}" not in PAGES[0].read_text()] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\((docs/[\w/-]+\.md)", PAGES[0].read_text()))
    assert listed == {str(page.relative_to(ROOT)) for page in PAGES[1:]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for name, heading in re.findall(
        r'(?:\]\(|src=")(?!http)([\w./-]*)#?([\w-]*)', page.read_text()
    ):
        target = page.parent / name if name else page
        assert target.exists(), name
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], heading

"""The pages of the docs that programs write."""

import json
import subprocess
import sys

import pytest

import fastcv
from bench import pages, tables


@pytest.mark.slow
def test_the_site_builds_and_finds_every_public_name(pytestconfig, tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=pytestconfig.rootpath, check=True)
    index = json.loads((tmp_path / "search" / "search_index.json").read_text("utf-8"))
    texts = {entry["location"].partition("#fastcv.")[2]: entry["text"] for entry in index["docs"]}
    ours = [name for name in fastcv.__all__ if getattr(fastcv, name).__module__ == "fastcv"]
    assert not [name for name in ours if not texts.get(name)]
    assert "checkpoint" in texts["HalvingGridSearchCV"]


def test_figures_replace_their_namesakes_and_those_of_another_machine(tmp_path):
    def holding(machine, *rows):
        both = pages.markdown(pages.MACHINE, [machine]), pages.markdown(tables.ONCE, rows)
        return "# Title\n\n{}\nText.\n\n{}".format(*both)

    page, new = tmp_path / "page.md", {tables.ONCE: [("b", "3 s")]}
    for machine, kept in ((pages.machine(), [("a", "1 s")]), (6 * ["other"], [])):
        page.write_text(holding(machine, ("a", "1 s"), ("b", "2 s")))
        pages.publish(new, [page])
        assert page.read_text() == holding(pages.machine(), *kept, ("b", "3 s"))


def test_floors_and_goals_stay_out_of_the_docs(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(pages.markdown(("Job", "Ratio"), []))
    pages.publish({("Job", "Floor", "Ratio"): [("a", "2x", "3x")]}, [page], is_timed=False)
    assert page.read_text() == pages.markdown(("Job", "Ratio"), [("a", "3x")])

"""The guides, followed command by command."""

import json
import subprocess

import pandas as pd
import pytest

from benchmarks.manual import follow
from docs.generate import DOCS, PAGES


@pytest.mark.parametrize("page", PAGES)
def test_a_generated_page_is_up_to_date(page):
    assert (DOCS / page).read_text("utf-8") == PAGES[page](), "Run `make docs`."


@pytest.mark.long
@pytest.mark.slow
def test_a_network_goes_from_code_to_an_ablation_table(tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    follow("networks.md", tmp_path)

    report = tmp_path / "ablation" / "report"
    ablation, scores = pd.read_csv(report / "ablation.csv"), pd.read_csv(report / "leaderboard.csv", index_col="model")
    assert list(ablation["metric"]) == ["rmse", "crps", "shortage_cost"]
    assert list(scores["seeds"]) == [3, 3]
    for row in ablation.itertuples():
        errors = scores[f"test_{row.metric}"]
        assert row.difference == pytest.approx(errors["mixer_linear"] - errors["mixer"], rel=1e-4)
        assert row.p_adjusted == row.p_value  # a family of one
    assert r"mixer\_linear" in (report / "ablation.tex").read_text()

    record = json.loads(next(tmp_path.glob("ablation/mixer*/result.json")).read_text())
    head = subprocess.run([*git, "rev-parse", "HEAD"], capture_output=True, text=True).stdout.strip()
    assert record["git"] == {"commit": head, "dirty": True}  # the guide's files were never committed
    assert record["processor"]

"""The summary over tasks, and the tables for a paper."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from forecastlab.evaluation.across_tasks import score_across_tasks
from forecastlab.report.formats.latex import latex
from forecastlab.report.formats.sheets import Best, ShownTable
from tests.helpers import report_tables, sweep

HOSTILE = r"[a] $x_1$ & 5% \input{none} {#~^<>|} -- Müller 東京"


def test_skill_and_win_rate_equal_fevs():
    """benchmarks/fev_reference.py wrote the file. Its errors have ties, gaps, and ratios past both limits."""
    fev = json.loads((Path(__file__).parent / "fev_scores.json").read_text())
    errors = np.array(fev["errors"], float)
    scores = score_across_tasks(errors, errors[:, 0])
    assert scores.skill.value == pytest.approx(fev["skill_score"], abs=1e-12)
    assert scores.win_rate.value == pytest.approx(fev["win_rate"], abs=1e-12)
    # The two draw different resamples.
    assert scores.win_rate.low == pytest.approx(fev["win_rate_lower"], abs=0.03)
    assert scores.skill.high == pytest.approx(fev["skill_score_upper"], abs=0.06)


@pytest.fixture
def studies(new_lab, lab):
    """Two studies of three tasks. One task lacks `far`, and none has seasonal_naive."""
    other = new_lab()
    for own, noise, horizon in ((lab, 1, 3), (lab, 1, 6), (other, 2, 3)):
        options = {"panel": own.panel(noise=noise), "task": {"horizon": horizon}, "data": {"name": f"set_{noise}"}}
        own.run(HOSTILE, (0, 1), **options), own.run("persistence", **options)
        own.run("far", miss=3, fails=horizon == 6, **options)
    report_tables(lab.folder, other.folder)
    return lab.folder / "report"


@pytest.mark.long
def test_the_summary_equals_a_loop_over_the_leaderboard(studies, lab):
    errors = pd.read_csv(studies / "leaderboard.csv").assign(
        model=lambda table: table.model.str.split(" horizon=").str[0]
    )
    errors, tasks = (
        errors.pivot(index="task", columns="model", values="test_rmse"),
        pd.read_csv(studies / "summary_tasks.csv", index_col="task"),
    )
    target = lab.panel().target
    by_hand = [target[origin + step] - target[origin + step - 24] for origin in range(480, 598) for step in range(3)]
    assert tasks.reference.iloc[0] == pytest.approx(np.sqrt(np.mean(np.square(by_hand))))

    ratios = errors.div(tasks.reference, axis=0).fillna(1)
    summary = pd.read_csv(studies / "summary.csv", index_col="model")
    assert summary.skill.to_dict() == pytest.approx((1 - ratios.prod() ** (1 / 3)).to_dict())
    assert summary.mean_rank.to_dict() == pytest.approx(ratios.rank(axis=1).mean().to_dict())
    assert summary.missing.to_dict() == {HOSTILE: 0, "far": 1, "persistence": 0} and summary.index[0] == HOSTILE
    assert (summary.skill_low <= summary.skill).all() and (summary.skill <= summary.skill_high).all()
    assert tasks[["data", "horizon"]].to_numpy().tolist() == [["set_1", 3], ["set_1", 6], ["set_2", 3]]
    for name in ("summary.md", "summary.tex"):
        assert "counts as seasonal" in (studies / name).read_text()


@pytest.mark.long
def test_latex_marks_the_best_and_explains_its_numbers(studies):
    text = (studies / "leaderboard.tex").read_text()
    marked = [line for line in text.splitlines() if r"\textbf" in line]
    assert len(marked) == 3 and all('M\\"{u}ller' in line for line in marked) and text.isascii()
    assert all(words in text for words in ("sample standard deviation", r"95\% interval", "Holm"))
    line = latex([ShownTable("", [{"Model": "[$x_1$] & 5%", "Test": Best("-1 ± 2")}])])
    assert r"{[}\$x\_1\$] \& 5\% & \textbf{\ensuremath{-}1 \ensuremath{\pm} 2} \\" in line


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the path")
def test_every_table_compiles_alone_and_inside_a_paper(studies):
    tables = sorted(studies.glob("*.tex"))
    inputs = "".join(rf"\begin{{table}}\input{{{table.name}}}\caption{{Ours}}\end{{table}}" for table in tables)
    (studies / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{inputs}After.\end{{document}}")
    assert len(tables) >= 5
    for file in (*tables, studies / "paper.tex"):
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", file.name], cwd=studies, capture_output=True, text=True, input=""
        )
        assert done.returncode == 0, done.stdout[-1500:]
        assert file.name == "paper.tex" or "Overfull" not in done.stdout


def test_a_model_under_a_protocol_says_so_in_its_label_and_keeps_its_name(lab):
    arguments = [
        "data=energy,transit",
        "model=ridge,persistence",
        "task.stride=50",
        "study.pictures=false",
    ]
    sweep(*arguments, f"out={lab.folder}")
    lab.report()
    report = lab.folder / "report"
    labels = pd.read_csv(report / "leaderboard.csv").query("model == 'ridge'").set_index("task").label
    assert labels.to_dict() == {"energy": "ridge (energy protocol)", "transit": "ridge"}
    assert "ridge (energy protocol on 1 task)" in pd.read_csv(report / "summary.csv").label.tolist()
    assert (report / "summary.tex").read_text().count(r"\textdagger") == 2
    assert "ridge (energy protocol)" in (report / "leaderboard.tex").read_text()

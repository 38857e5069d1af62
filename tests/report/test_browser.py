"""report.html in a real browser, at the widths of a desktop and of a phone."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from forecastlab.core.delivery import Extras, deliver
from forecastlab.data.time.clock import Clock
from forecastlab.runs.stored_run import open_run
from forecastlab.workflows.aggregate import aggregate
from forecastlab.workflows.export import backtest_tables
from tests.report.browsing import CUT_OFF, downloaded, numbers, show, terms

pytestmark = pytest.mark.long

HOSTILE = ("</script><img src=x onerror=alert(1)>", "=1+1", "東京 " + "long" * 40, 'Müller, "Nord"')
IDS = (*HOSTILE, *(f"shop {number}" for number in range(26)))


def report_of(lab):
    return aggregate([lab.folder]).folder


@pytest.fixture(scope="module")
def study(new_lab):
    """Its report's folder, the winner's run and the data: hourly series of several sizes, one of which has ended."""
    lab, price = new_lab(), np.random.default_rng(0).uniform(1, 2, (603, len(IDS))).round(2)
    panel = lab.panel(IDS, future={"@price": price}, clock=Clock("2024-01-01", "h"))
    target = panel.target * np.linspace(1, 1.3, len(IDS))
    target[300:, -1] = np.nan
    panel = replace(panel, target=target)
    lab.run("persistence", panel=panel, task={"horizon": 1}), lab.run("persistence", panel=panel)
    lab.run("mlp", (0, 1), panel=panel, miss=9)
    lab.run("toy", panel=panel, miss=3)
    for each in lab.store.run_folders():
        deliver(lab.store, open_run(each), panel, Extras(cumulative=True))
    folder = report_of(lab)
    winner = pd.read_csv(folder / "seeds.csv").run[0]
    return folder, open_run(lab.folder / winner), panel


def readout(page):
    return terms(page, "#readout")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_any_series_shows_the_numbers_of_the_files_and_nothing_is_cut_off(study, opened, width, scheme):
    page, forecast = (
        opened(study[0] / "report.html", width, color_scheme=scheme),
        pd.read_csv(study[0] / "forecast.csv"),
    )
    for name in (*HOSTILE, "shop 1"):
        show(page, name)
        own = forecast[forecast.unique_id.str.removeprefix("'") == name]
        cells = np.reshape(page.locator("#steps td").all_text_contents(), (3, -1))
        assert [cell.strip() for cell in cells[:, 0]] == own.ds.str[:16].tolist()
        assert numbers(cells[:, 1:4].ravel()) == pytest.approx(
            own[["mean", "q0.1", "q0.9"]].to_numpy().ravel(), rel=1e-4
        )
        assert numbers(cells[:, 4]) == pytest.approx(own["mean"].cumsum().tolist(), rel=1e-4)
        assert page.evaluate(CUT_OFF) == []
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (background == "rgb(255, 255, 255)") == (scheme == "light")
    assert not re.search(r"\borigins?\b|\brows\b|frequency h", page.inner_text("body"))


def test_the_table_sorts_every_series_as_the_file_does(study, opened):
    page, series = (
        opened(study[0] / "report.html"),
        pd.read_csv(study[0] / "series.csv").query("task == task[0] and model == model[0]"),
    )
    series["series"] = series.series.str.removeprefix("'")
    for heading, column, place, scale in (
        ("Scaled error", "test_mase", 6, 1),
        ("Bias", "test_relative_bias", 4, 100),
        ("Volume", "volume", 5, 1),
    ):
        for ascending in (False, True):
            page.get_by_role("button", name=heading).click()
            expected = series.sort_values(column, ascending=ascending)[:12]
            assert page.locator("#series-table .name").all_text_contents() == expected.series.tolist()
            shown = page.locator(f"#series-table td:nth-child({place + 1})").all_inner_texts()
            assert numbers(shown) == pytest.approx(
                (scale * expected[column]).tolist(), abs=0.051 if scale > 1 else 0.006
            )
    page.click("#next"), page.click("#next")
    assert page.inner_text("#place") == "25 to 30 of 30" and page.is_disabled("#next")
    page.fill("#search", "muller")
    expect(page.locator("#series-name")).to_have_text(HOSTILE[3])
    show(page, IDS[-1])
    assert "no forecast" in page.inner_text("#series-cautions") and page.is_hidden("#steps")


def test_the_pointer_and_the_keyboard_read_the_history_the_backtest_and_the_covariate(study, opened):
    folder, run, panel = study
    page, backtest = opened(folder / "report.html"), pd.concat(backtest_tables(run)).query("unique_id == 'shop 3'")
    page.focus("#search")
    page.keyboard.type("shop 3")
    expect(page.locator("#series-name")).to_have_text("shop 3")
    assert page.locator("#matches button").all_inner_texts() == ["shop 3", "shop 13", "shop 23"]
    for key in ["Tab"] * 5 + ["ArrowLeft"]:  # past the matches and a button
        page.keyboard.press(key)
    last, read = backtest.iloc[-1], readout(page)
    assert read["Date"] == str(last.ds)[:16]
    shown = [read["riders"], read["Forecast 3 hours before"], *read["80% range"].split(" to "), read["@price"]]
    assert numbers(shown) == pytest.approx(
        [*last[["y", "mean", "q0.1", "q0.9"]], panel.future["@price"][599, 7]], rel=1e-4
    )

    page.hover("#chart .u-over")
    expect(page.locator("#readout dd").first).not_to_have_text(read["Date"])
    row = (pd.Timestamp(readout(page)["Date"]) - pd.Timestamp("2024-01-01")) // pd.Timedelta(hours=1)
    assert 540 < row < 570 and float(readout(page)["riders"]) == pytest.approx(panel.target[row, 7], rel=1e-4)


def test_downloads_equal_the_files_and_hold_no_formula(study, opened):
    page, forecast = opened(study[0] / "report.html"), pd.read_csv(study[0] / "forecast.csv")
    pd.testing.assert_frame_equal(downloaded(page, "[data-file='forecast.csv']"), forecast)
    pd.testing.assert_frame_equal(downloaded(page, "[data-file='series.csv']"), pd.read_csv(study[0] / "series.csv"))
    show(page, "=1+1")
    own = downloaded(page, "#download-series")
    assert set(own.unique_id) == {"'=1+1"} and "'@price" in own
    assert own.y[:600].tolist() == pytest.approx(study[2].target[:, 1].tolist(), rel=1e-6)
    expected = forecast[forecast.unique_id == "'=1+1"].reset_index(drop=True)
    pd.testing.assert_frame_equal(own[600:][list(forecast)].reset_index(drop=True), expected, rtol=1e-6)


def test_on_paper_it_is_light_and_without_a_script_it_still_has_the_forecast(study, opened):
    page = opened(study[0] / "report.html", color_scheme="dark")
    show(page, "shop 1")
    assert page.pdf().startswith(b"%PDF")
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.is_visible("#chart canvas") and page.is_hidden("#search")
    still = opened(study[0] / "report.html", java_script_enabled=False)
    assert still.is_visible("#pictures table") and still.is_hidden("#explorer")


def test_a_page_past_its_size_says_what_it_left_out(new_lab, opened, monkeypatch):
    for limit, value in {
        "explorer._SERIES_BYTES": 20_000,
        "downloads._FILE_BYTES": 3000,
        "explorer._BLOCK_CELLS": 1000,
        "explorer._MOST_ENTRIES": 150,
    }.items():
        monkeypatch.setattr(f"forecastlab.report.pages.{limit}", value)
    lab = new_lab()
    lab.run("persistence", panel=lab.panel([f"s{number}" for number in range(200)], 100))
    folder = report_of(lab)
    page, volumes = opened(folder / "report.html"), pd.read_csv(folder / "series.csv", index_col="series").volume
    assert re.search(
        r"lists 150 and draws \d+ of the 201 series and totals.*CSV files.*last 24 of 100",
        page.inner_text("#not-in-page"),
    )
    assert "Too large for this page" in page.inner_text("#downloads")
    show(page, volumes.idxmax())
    assert page.is_visible("#chart")
    show(page, page.evaluate("JSON.parse(document.getElementById('explorer-index').textContent).ids.at(-1)"))
    assert page.is_visible("#series-absent") and page.is_hidden("#chart")

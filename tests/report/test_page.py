from dataclasses import replace
from html.parser import HTMLParser
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from forecastlab.report.drawing.fonts import choose_fonts
from forecastlab.report.drawing.forecast import drawing
from forecastlab.report.figures import canvas, costs, errors, radar, standings, sweeps
from forecastlab.report.findings.task import Findings
from forecastlab.runs.folder_store import FolderStore
from forecastlab.selection.collect import collect
from forecastlab.selection.decide import decide
from forecastlab.workflows.aggregate import aggregate

pytestmark = pytest.mark.slow

SCRIPT = "<script>alert(1)</script>"
IDS = (SCRIPT, r"$\nocommand{x_1$", "=1+1", "東京 " + "a very long name " * 20)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def drawn_texts(figure, output):
    """Each text that `output` puts on the figure, with its box in pixels."""
    found, draw = {}, Text.draw

    def recording(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            found[text] = (text.get_text(), text.get_window_extent(renderer).padded(-1))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", recording)
        output()
    return figure, list(found.values())


@pytest.fixture(scope="module")
def study(new_lab):
    """A full report of a study with two noise levels, a swept width, a failure and hostile names; and its charts."""
    lab, figures, draw = new_lab(), [], FigureCanvasAgg.draw
    for noise in (3, 1):
        panel = lab.network(IDS, noise=noise, target_name="$a^{b$ <i>", past={"heat": np.arange(600.0)[:, None]})
        options = {"panel": panel, "data": {"noise": noise}}
        lab.run("mlp", (0, 1), miss=0.5, **options)
        for hidden in (8, 64):
            lab.run("attentive_transformer", (0, 1), hidden=hidden, **options)
        if noise == 1:
            lab.run("untested", **options), lab.run("persistence", **options), lab.run("broken", fails=True, **options)

    def recording(self):
        figures.append(drawn_texts(self.figure, lambda: draw(self)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FigureCanvasAgg, "draw", recording)
        patch.setattr("forecastlab.report.figures.gallery._MOST_OTHER_TASKS", 0)
        aggregate([lab.folder])
    return lab.folder, figures


def test_every_chart_is_drawn(study):
    assert {path.stem for path in (study[0] / "report/figures").iterdir()} == set(
        """forecast forecast_2 forecast_3 forecast_4 leaderboard intervals differences verdicts error_by_step
        error_over_time coverage error_by_series error_map sweep_model_hidden sweep_data_noise sweep_data_noise_relative
        gain_by_step test_rmse test_mae test_r2 test_same_sign test_direction latency size fit_time radar
        learning_curves training_loss best_epoch data_splits data_recent""".split()  # noqa: SIM905
    )


def test_no_label_overlaps_another_or_is_cut_off(study):
    for figure, texts in study[1]:
        assert len(texts) > 3
        for text, box in texts:
            assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), (texts[-1][0], text)
        assert [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)] == []


def test_the_sweep_chart_shows_the_runs_own_scores(study):
    figure = next(figure for figure, _ in study[1] if figure.texts[0].get_text() == "Error over model.hidden")
    candidates = [candidate for candidate in collect([FolderStore(study[0])]).headline.candidates if candidate.varied]
    for bars, split in zip(figure.axes[0].containers, ("test", "train"), strict=True):
        expected = [
            [each.varied["model.hidden"], np.mean([run.score(split) for run in each.runs])] for each in candidates
        ]
        np.testing.assert_allclose(bars.lines[0].get_xydata(), expected)


def test_the_radar_has_a_noise_axis_only_where_all_its_models_were_tested_on_noise(study):
    rankings = collect([FolderStore(study[0])]).rankings
    candidates = [candidate for candidate in rankings[0].tested if candidate.model in ("mlp", "untested")]
    growth = sweeps.noise_growth(rankings)
    noisy, quiet = (
        next(each for each in c.tested if each.model == "mlp").score("test", "rmse") for c in reversed(rankings)
    )
    assert growth.factors["mlp"] == pytest.approx(noisy / quiet)
    tested = [candidate for candidate in rankings[0].tested if candidate.model in growth.factors]
    for models, drawn in ((candidates, False), (tested, True)):
        measures = [axis.measure for axis in radar.radar_axes(rankings[0], models, growth)]
        assert any("noise" in measure for measure in measures) == drawn


def test_a_radar_axis_names_its_ends_and_its_scale():
    seconds = radar.RadarAxis("Seconds to fit", np.array([1.0, 100.0, 10.0]), logarithmic=True)
    assert seconds.label == "Seconds to fit\n100 to 1\nlog scale" and seconds.radii == pytest.approx([1, 0, 0.5])
    assert not seconds._replace(values=np.array([0.0, 100.0, 10.0])).measured
    assert radar.RadarAxis("RMSE", np.array([0.1781, 0.1784])).label == "RMSE\n0.1784 to 0.1781\nlinear scale"


@pytest.mark.parametrize("count", [3, 4, 5])
def test_the_radars_labels_fit_the_figure(study, monkeypatch, count):
    ranking = collect([FolderStore(study[0])]).headline
    values = np.geomspace(2_600, 12_344_587, len(costs.own_models(ranking)))
    spoke = radar.RadarAxis("Growth of RMSE, noise 1 to 10", values, logarithmic=True)
    monkeypatch.setattr(radar, "radar_axes", lambda *_: [spoke] * count)
    drawn, draw = [], FigureCanvasAgg.draw
    monkeypatch.setattr(
        FigureCanvasAgg, "draw", lambda self: drawn.append(drawn_texts(self.figure, lambda: draw(self)))
    )
    list(radar.radar(ranking, None, canvas.Palette(ranking.candidates)))
    figure, texts = drawn[-1]
    boxes = [box for text, box in texts if text == spoke.label]
    assert len(boxes) == count and all(box.x0 >= 0 and box.x1 <= figure.bbox.width for box in boxes)


def test_a_chart_of_one_noise_level_says_which(study):
    name = collect([FolderStore(study[0])]).headline.name
    titles = [[text.get_text() for text in figure.texts] for figure, _ in study[1]]
    unnamed = {texts[0] for texts in titles if f"Task: {name}" not in texts}
    assert "noise=" in name and unnamed == {"Error over data.noise", "Growth of error over data.noise"}


def test_each_model_has_one_colour_of_its_own(study):
    candidates = [
        candidate for ranking in collect([FolderStore(study[0])]).rankings for candidate in ranking.candidates
    ]
    pairs = {(candidate.model, canvas.Palette(candidates).colour(candidate)) for candidate in candidates}
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == 4


def test_learning_curves_tell_a_models_settings_apart(new_lab):
    lab = new_lab()
    for hidden in (2, 4, 8):
        lab.run("net", hidden=hidden, miss=1 / hidden)
    candidates = lab.report().tasks[0].ranking.candidates
    assert len(set(canvas.Palette(candidates).distinct_colours(candidates).values())) == 3


def test_the_pareto_front_equals_its_definition():
    cost, error = np.random.default_rng(0).integers(30, size=60), np.random.default_rng(1).random(60)
    expected = [at for at in range(60) if not ((cost <= cost[at]) & (error < error[at])).any()]
    assert sorted(costs.pareto_front(cost, error)) == expected


def test_the_page_stands_alone_and_shows_names_as_text(study):
    html = (study[0] / "report/report.html").read_text()
    page = Page(html)
    assert len(html) < 2e6
    assert SCRIPT in page.text and "planted <b>fault</b>" in page.text
    assert not {"i", "iframe"} & {tag for tag, _ in page.tags}
    assert [tag for tag, attributes in page.tags if tag == "script" and "type" not in attributes] == ["script"]
    links = [value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")]
    assert len(links) > 30 and all(link.startswith(("data:", "#")) for link in links) and "url(" not in html
    sections = [attributes["id"] for tag, attributes in page.tags if tag == "section"]
    assert sections[:6] == ["summary", "forecast", "look", "listing", "downloads", "leaderboard"]
    assert [link[1:] for link in links if link.startswith("#")][: len(sections)] == sections
    assert "python -m forecastlab model=mlp" in page.text and f"numpy {np.__version__}" in page.text


def test_every_figure_is_also_a_pdf_with_its_font_embedded(study):
    for picture in (study[0] / "report/figures").glob("*.png"):
        content = picture.with_suffix(".pdf").read_bytes()
        assert content.startswith(b"%PDF")
        assert b"/FontFile2" in content or b"/CharProcs" in content


def test_no_character_is_drawn_as_a_box(study):
    for _, texts in study[1]:
        lacking = choose_fonts(text for text, _ in texts).lacking
        assert not lacking, lacking
    if choose_fonts(IDS).lacking:  # this machine has no Japanese font
        assert "Series no. 4 is 東京" in (study[0] / "report/report.html").read_text()
    assert choose_fonts(["Ж\u2a0b", "\U0010fffd"]).lacking == {"\U0010fffd"}


def test_a_caption_speaks_of_seeds_only_where_their_spread_is_drawn(study, new_lab):
    def captions(folder):
        findings = [Findings.of(task) for task in decide(collect([FolderStore(folder)])).tasks]
        palette = canvas.Palette(findings[0].ranking.candidates)
        with drawing():
            charts = [
                *standings.leaderboard(findings[0].ranking, palette),
                *errors.by_step(findings[0].ranking, palette),
            ]
        return ["over seeds" in chart.caption for chart in charts]

    lab = new_lab()
    lab.run("mlp"), lab.run("persistence")
    assert captions(study[0]) == [True] * 3 and captions(lab.folder) == [False] * 3


@pytest.mark.first_case_in_ci
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 60])
def test_a_constant_series_is_drawn_with_or_without_a_backtest(new_lab, rows, caplog):
    lab = new_lab()
    for name in ("zero", "persistence"):
        lab.run(name, panel=replace(lab.panel("a", rows), target=np.zeros((rows, 1))))
    assert (aggregate([lab.folder]).folder / "figures/forecast.png").stat().st_size
    assert "could not be drawn" not in caplog.text


def test_a_chart_that_cannot_be_drawn_costs_nothing_else(new_lab, monkeypatch, caplog):
    def refuse(*_):
        raise ValueError("planted")

    monkeypatch.setattr("forecastlab.report.figures.history.draw_series", refuse)
    (lab := new_lab()).run("persistence", panel=lab.panel("a", 7))
    folder = aggregate([lab.folder]).folder
    assert "forecast section could not be drawn: planted" in caplog.text
    assert all((folder / name).exists() for name in ("forecast.csv", "report.html", "figures/data_splits.png"))

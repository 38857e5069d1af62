"""The picture of a forecast over recent history."""

from pathlib import Path

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook import continuing
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task

_MOST_SERIES = 4


def draw_forecast(path: Path, panel: Panel, task: Task, forecast: Forecast, title: str) -> None:
    """The largest few series. `forecast` has the one origin at the panel's end."""
    import matplotlib as mpl  # half a second, which a finished run need not pay
    from matplotlib.figure import Figure

    first = max(0, panel.rows - max(4 * task.horizon, 2 * task.season, 24))
    size = np.where(continuing(panel, task), np.nansum(abs(panel.target[first:]), axis=0), -1)
    shown = [index for index in np.argsort(-size, kind="stable")[:_MOST_SERIES] if size[index] >= 0]
    height = 0.5 + 2.1 * len(shown)
    with mpl.rc_context({"text.parse_math": False, "date.converter": "concise", "font.size": 9}):
        figure = Figure(figsize=(9, height))
        figure.subplots_adjust(0.1, 0.5 / height, 0.98, 1 - 0.6 / height, hspace=0.5)
        figure.suptitle(title, y=1 - 0.1 / height)
        for place, series in enumerate(shown):
            axes = figure.add_subplot(len(shown), 1, place + 1)
            offset = panel.clock.offsets[series % len(panel.clock.offsets)]
            times = panel.clock.stamps(np.arange(first, panel.rows + task.horizon) + offset)
            past, ahead = times[: -task.horizon], times[-task.horizon :]
            axes.plot(past, panel.target[first:, series], color="0.25", lw=1, label="observed")
            axes.plot(ahead, forecast.mean[0, :, series], ".-", color="#0072B2", ms=4, label="forecast")
            if forecast.quantiles is not None:
                low, high = forecast.quantiles[0, :, series, 0], forecast.quantiles[0, :, series, -1]
                label = f"quantiles {task.quantiles[0]} to {task.quantiles[-1]}"
                axes.fill_between(ahead, low, high, color="#0072B2", alpha=0.25, lw=2, label=label)
            axes.set_title(panel.ids[series][:80], loc="left", y=1)
            axes.set_ylabel(panel.target_name[:28])
            if not place:
                axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3, frameon=False)
        figure.savefig(path, dpi=100, pil_kwargs={"compress_level": 3})

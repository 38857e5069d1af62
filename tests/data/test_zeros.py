import numpy as np
import pytest

from forecastlab.data.panel import Panel
from forecastlab.data.screening.zeros import gone_to_zero
from forecastlab.data.time.clock import Clock


def gone(values, freq="D"):
    panel = Panel(np.array(values, float)[:, None], ("a",), Clock("2020-01-01", freq) if freq else Clock())
    return gone_to_zero(panel, 1, np.array([panel.rows])).item()


@pytest.mark.parametrize(("freq", "rows"), [("h", 168), ("D", 28), ("B", 20), ("W", 4), ("MS", 4), (None, 12)])
def test_the_zeros_must_last(freq, rows):
    assert gone([5] * 50 + [0] * 2 * rows, freq)
    assert not gone([5] * 50 + [0] * (rows // 2), freq)


def test_zeros_that_are_like_the_past_are_no_end():
    year = [9] * 200 + [0] * 165
    assert not gone(year * 2 + [0] * 20) and gone(year * 2 + [0] * 120)
    assert not gone(([1] + [0] * 19) * 10 + [0] * 40)
    assert not gone([0] * 10 + [4, 1] + [0] * 30, "MS")
    assert not gone([0] * 100) and not gone([5] * 50 + [np.nan] * 50)


def at_the_end(target):
    return gone_to_zero(Panel(target, tuple(map(str, range(40)))), 1, np.array([len(target)]))[0].tolist()


def test_every_origin_is_judged_by_the_rows_before_it_alone():
    rng = np.random.default_rng(0)
    target = rng.poisson(rng.uniform(0, 3, 40), (90, 40)) * (np.arange(90)[:, None] < rng.integers(0, 120, 40))
    target = np.where(rng.random(target.shape) < 0.2, np.nan, target)
    found = gone_to_zero(Panel(target, tuple(map(str, range(40)))), 1, np.arange(1, 91))
    assert found.any() and found.tolist() == [at_the_end(target[:origin]) for origin in range(1, 91)]

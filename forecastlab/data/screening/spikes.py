"""Find values and short runs far beyond their neighbours that do not recur. `guard.py` decides which are wild.

Everything here looks for high values. Low ones are found by turning the series upside down.
"""

from dataclasses import dataclass

import numpy as np

from forecastlab.data.time.clock import DAY, WEEK, YEAR, Clock

_BLOCK = 28  # values that set the usual level in the quick first pass
_OTHER_TYPOS = 2  # so many neighbours on each side of the range may be wild themselves
_ENOUGH = 12  # neighbours that show how much a series varies
_RUN_TIMES, _UNRETURNED_TIMES = 5.0, 20.0  # of the highest neighbour. A lower hump of several values may be real
_NEAREST_JUMPS = 12  # on each side, searched for a recurrence


@dataclass(frozen=True, eq=False)
class Packed:
    """Each series' values moved to the left, so that neighbours are found across gaps."""

    values: np.ndarray  # [series, place], NaN after the last
    rows: np.ndarray  # [series, place]: where each value came from
    before_cutoff: np.ndarray  # [series]: how many values may be judged with hindsight
    upside_down: bool

    @staticmethod
    def of(target: np.ndarray, cutoff: int, upside_down: bool) -> "Packed":
        """From [series, time]. A high value is compared with other sales, so zeros count as gaps for it."""
        kept = ~np.isnan(target) if upside_down else ~np.isnan(target) & (target != 0)
        places = -(-target.shape[1] // _BLOCK) * _BLOCK
        taken = np.arange(places) < kept.sum(axis=1)[:, None]
        values, rows = np.full(taken.shape, np.nan), np.zeros(taken.shape, np.int32)
        values[taken] = -target[kept] if upside_down else target[kept]
        rows[taken] = np.broadcast_to(np.arange(target.shape[1], dtype=np.int32), target.shape)[kept]
        return Packed(values, rows, kept[:, :cutoff].sum(axis=1), upside_down)

    def known(self, series: np.ndarray, place: np.ndarray) -> np.ndarray:
        """How many of its series' values each cell may be judged by."""
        return np.maximum(self.before_cutoff[series], place + 1)


@dataclass(frozen=True, eq=False)
class Jumps:
    """Cells that deserve a closer look, ordered by series and time. Each field is [jump]."""

    series: np.ndarray
    place: np.ndarray
    row: np.ndarray
    height: np.ndarray  # above the usual level
    clear: np.ndarray  # false where there were too few values to know the usual range


def find_jumps(packed: Packed) -> Jumps:
    """The quick first pass: values well above the one before, and far above most of the previous block."""
    values = packed.values.reshape(len(packed.values), -1, _BLOCK)
    trimmed = _OTHER_TYPOS + 1
    marks = np.sort(values, axis=2)[:, :, [trimmed, _BLOCK // 2, -1 - trimmed]]
    # The first block has none before it, and stands for itself only where hindsight covers all of it.
    first = np.where(packed.before_cutoff[:, None, None] >= _BLOCK, marks[:, :1], np.nan)
    low, middle, high = np.split(np.concatenate([first, marks[:, :-1]], axis=1), 3, axis=2)
    far = ~(values <= _far_above(low, high)).reshape(packed.values.shape) & ~np.isnan(packed.values)
    series, place = np.nonzero(far)

    value = packed.values[series, place]
    # The very first value is compared with the second, if hindsight allows.
    beside = packed.values[series, abs(place - 1)]
    rises = (value - beside > abs(beside) / 4) & (packed.known(series, place) > 1)
    series, place, value, beside = series[rises], place[rises], value[rises], beside[rises]
    usual = middle[series, place // _BLOCK, 0]
    clear = ~np.isnan(usual)
    return Jumps(series, place, packed.rows[series, place], value - np.where(clear, usual, beside), clear)


def recurring(packed: Packed, jumps: Jumps, clock: Clock, season: int) -> np.ndarray:
    """[jump]: its series has jumps of a like height, often or a cycle away.

    Any of these is enough: three other such jumps; some that lie a season, week or month away; or one a year away, give
    or take 9 days. So four similar typos in one series pass for a recurring peak.
    """
    known = packed.known(jumps.series, jumps.place)
    # Peaks vary a lot from one time to the next; dips, which end at zero, do not.
    like = jumps.height * (0.75 if packed.upside_down else 0.25)
    short_cycles = [(float(season), 0.0)] if season > 1 else []
    if 0 < clock.seconds <= DAY * 1.5:
        short_cycles += [(WEEK / clock.seconds, 0.1), (YEAR / 12 / clock.seconds, 2.5 * DAY / clock.seconds)]
    year = YEAR / clock.seconds if 0 < clock.seconds < YEAR / 1.5 else None

    count = len(jumps.row)
    echoes, on_cycle, yearly = np.zeros(count, int), np.zeros(count, int), np.zeros(count, bool)
    for shift in (*range(-_NEAREST_JUMPS, 0), *range(1, _NEAREST_JUMPS + 1)):
        this = np.arange(max(0, -shift), min(count, count - shift))
        other = this + shift
        alike = (jumps.series[other] == jumps.series[this]) & (jumps.height[other] >= like[this])
        this = this[alike & (jumps.place[other] < known[this])]
        apart = abs(jumps.row[this + shift] - jumps.row[this])
        echoes[this] += apart <= 2000  # a very long series collects more than three typos
        weight = np.zeros(len(this), int)
        for rows, slack in short_cycles:
            # Two typos may lie a cycle apart by chance, so one echo is enough only in a history of few cycles.
            weight = np.maximum(weight, _cycles_apart(apart, rows, slack) * np.where(known[this] <= 4 * rows, 2, 1))
        on_cycle[this] += weight
        if year:
            yearly[this] |= _cycles_apart(apart, year, 9 * DAY / clock.seconds)
    return np.asarray((echoes > _OTHER_TYPOS) | (on_cycle >= 2) | yearly)


def _cycles_apart(rows: np.ndarray, cycle: float, slack: float) -> np.ndarray:
    return np.asarray((abs(rows - cycle) <= slack) | (abs(rows - 2 * cycle) <= slack))


@dataclass(frozen=True, eq=False)
class Spikes:
    """Jumps that lie far beyond all their ordinary neighbours."""

    series: np.ndarray  # [spike]
    row: np.ndarray  # [spike]
    excess: np.ndarray  # [spike]: the distance from the neighbours' range, in widths of that range
    times: np.ndarray  # [spike]: the value as a multiple of the highest neighbour
    neighbour_rows: np.ndarray  # [spike, neighbour]
    ordinary: np.ndarray  # [spike, neighbour]: false for padding, and for neighbours that are wild too


def find_spikes(
    packed: Packed, series: np.ndarray, place: np.ndarray, zeros: np.ndarray, size: int, longest: int
) -> Spikes:
    """Compare cells with their `size` nearest known values. `zeros` [series, time] counts the zeros up to each row.

    A spike exceeds the range of its ordinary neighbours by more than twice that range's width, or by more where the
    neighbours are few. A short run is judged as one value, if the old level returns after it.
    """
    known = packed.known(series, place)
    start = np.maximum(0, np.minimum(place - size // 2, known - size - 1))
    places = start[:, None] + np.arange(size + 1)
    present = (places < known[:, None]) & (places != place[:, None])
    length = _length_if_returned(packed, series, place, longest)
    present &= ~((places > place[:, None]) & (places < (place + length)[:, None]))
    places = np.minimum(places, known[:, None] - 1)
    near = np.where(present, packed.values[series[:, None], places], np.nan)
    rows = packed.rows[series[:, None], places]
    value, row = packed.values[series, place], packed.rows[series, place]
    whole = ((near == np.round(near)) | ~present).all(axis=1)
    sparse = zeros[series, rows[:, -1]] - zeros[series, rows[:, 0]] > present.sum(axis=1) / 2

    # A far value right beside this one makes it part of a shift or a hump, so that one is never set aside.
    adjacent = (abs(places - place[:, None]) == 1) & (~sparse[:, None] | (abs(rows - row[:, None]) == 1))
    above, below = _far_from_core(near)
    ordinary = present & ~below & (~above | adjacent)
    count = ordinary.sum(axis=1)
    high = np.max(near, axis=1, where=ordinary, initial=-np.inf)
    low = np.min(near, axis=1, where=ordinary, initial=np.inf)

    least_width = np.maximum(abs(high) / 4, np.where(whole, 3 + np.sqrt(abs(high)), 1e-300))  # counts vary by chance
    width = np.maximum(high - low, least_width)
    gap, times = value - high, value / np.where(high == 0, np.nan, high)
    far = (gap > 2 * width * np.maximum(1, np.sqrt(24 / count))) & (count >= _ENOUGH)
    if packed.upside_down:
        # A wide seasonal range would hide every dip. So in a series that keeps well above zero, a tenth of the lowest
        # neighbour is far enough.
        far |= (high < low / 4) & (times <= 0.1) & (gap > 2 * least_width) & (count >= _ENOUGH)
        far &= high != 0
    else:
        # Skewed sales have a long upper tail, which is ordinary on a log scale.
        noise = _log_noise(np.where(ordinary, near, np.nan)) * np.maximum(1, np.sqrt(40 / count))
        far &= (low <= 0) | (times > np.exp(np.minimum(2.5 * noise, np.log(100))))
        # Among mostly zeros, a sale must be 20 times the other sales.
        far &= ~sparse | (times > 20)
        # A gross error stands out even among few neighbours.
        far |= (low > 0) & (times > np.where(count >= 5, 100, 1000)) & (count >= 2)
        first_sale = (place == 0) & (zeros[series, row] > 0)
        far &= ~first_sale | (times > 1000)
    far &= (length == 1) | _is_many_times(times, _RUN_TIMES, packed.upside_down)

    # Without hindsight nobody knows whether a run will return, so only one of far wilder values is hidden.
    unjudged = (
        (place >= packed.before_cutoff[series])
        & _is_many_times(times, _UNRETURNED_TIMES, packed.upside_down)
        & (value != 0)
    )
    length = np.where(unjudged, _run_length(packed, series, place, longest), length)
    spike = np.repeat(np.flatnonzero(far), length[far])
    further = np.arange(len(spike)) - np.searchsorted(spike, spike)  # 0 for the first of a run
    row = packed.rows[series[spike], place[spike] + further]
    return Spikes(series[spike], row, (gap / width)[spike], times[spike], rows[spike], ordinary[spike])


def longest_run(clock: Clock) -> int:
    """Of wild values, in rows: a day of shorter steps, or a week of days. A longer run is a change of level."""
    return min(clock.rows_in(DAY) or clock.rows_in(WEEK) or 3, 96)


def _is_many_times(times: np.ndarray, least: float, upside_down: bool) -> np.ndarray:
    return times <= 1 / least if upside_down else times >= least


def _run_length(packed: Packed, series: np.ndarray, place: np.ndarray, most: int) -> np.ndarray:
    """[cell]: how many values from it on, up to `most`, lie nearer to it than to the one before, on a log scale."""
    places = np.minimum(place[:, None] + np.arange(most), packed.values.shape[1] - 1)
    run, before = packed.values[series[:, None], places], packed.values[series, abs(place - 1)][:, None]
    first = np.where(run[:, :1] == 0, before / 100, run[:, :1])
    middle = np.where(first * before > 0, np.sign(before) * np.sqrt(abs(first * before)), (first + before) / 2)
    within = (run > middle) & (places == place[:, None] + np.arange(most)) & (place > 0)[:, None]
    return np.maximum(np.logical_and.accumulate(within, axis=1).sum(axis=1), 1)


def _length_if_returned(packed: Packed, series: np.ndarray, place: np.ndarray, longest: int) -> np.ndarray:
    """[cell]: of the short run that it starts, where the old level is known to have followed; or else 1."""
    length = _run_length(packed, series, place, longest + 1)
    return np.where((length <= longest) & (place + length < packed.known(series, place)), length, 1)


def _far_from_core(near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[cell, neighbour]: those far above, and those far below, the range without the few highest and lowest."""
    count, ordered = (~np.isnan(near)).sum(axis=1, keepdims=True), np.sort(near)
    trimmed = np.minimum(_OTHER_TYPOS, count // 4)
    low, high = np.take_along_axis(ordered, trimmed, 1), np.take_along_axis(ordered, count - 1 - trimmed, 1)
    return near > _far_above(low, high), -near > _far_above(-high, -low)


def _far_above(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Where values begin to be far above a range. For a range below zero, nearly zero is far enough."""
    limit = high + np.maximum(2 * (high - low), abs(high) / 2)
    return np.where(high < 0, np.minimum(limit, high / 10), limit)


def _log_noise(near: np.ndarray) -> np.ndarray:
    """[cell]: the mean step between successive positive values on a log scale, which a trend hardly raises."""
    steps = abs(np.diff(np.log(np.where(near > 0, near, np.nan)), axis=1))
    return np.asarray(np.nansum(steps, axis=1) / np.maximum(1, (~np.isnan(steps)).sum(axis=1)))

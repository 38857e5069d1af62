"""Check newer data against the rows that a model was fitted on: its units, and where it ends."""

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.summary import named
from forecastlab.errors import UserError
from forecastlab.messages.studies import NewerDataEndsEarlier

_FEWEST_ROWS = 3
_REVISION = 1.1  # the largest factor that passes for a revision of the old values
_SCATTER, _MOSTLY = 0.05, 0.8  # a factor is constant where that share of the rows lie so near it
_ORDERS_OF_MAGNITUDE = 30.0  # the ratio of typical new to typical old values that suggests other units
_BEYOND_IN_MOST, _BEYOND_IN_ONE = 3.0, 50.0  # times outside all old values. One series alone may really grow fast
_LAST_ROWS = 400  # of the old ones, which show the range of a series


def check_units(newer: Panel, old: Panel) -> None:
    """Raise UserError where they differ. `newer` has the series of `old`, and counts its steps."""
    old_row = newer.clock.steps(np.arange(newer.rows)) - old.clock.offsets  # [time, series or 1]
    columns = {f"values of {old.target_name}": (newer.target, old.target)}
    for role in ("past", "future"):
        for name, values in getattr(old, role).items():
            if not old.categories.is_indicator(name):
                columns[f"values of {name}"] = getattr(newer, role)[name][: newer.rows], values[: old.rows]
    for what, (new, known) in columns.items():
        new, known = (np.broadcast_to(each, (len(each), old.series)) for each in (new, known))
        rows = np.broadcast_to(old_row[: len(new)], new.shape)
        factor = _constant_factor(
            new,
            np.where((rows >= 0) & (rows < old.rows), np.take_along_axis(known, rows.clip(0, old.rows - 1), 0), np.nan),
        )
        if (changed := abs(np.log(factor)) > np.log(_REVISION)).any():
            raise _other_units(what, newer, changed, factor, "the model's on the same dates")
    _check_size(newer, np.where(old_row >= old.rows, newer.target, np.nan), old)


def ends_earlier(newer: Panel, old: Panel) -> NewerDataEndsEarlier | None:
    if newer.rows + newer.clock.offsets.max() >= old.rows + old.clock.offsets.max():
        return None
    return NewerDataEndsEarlier(newer.last_label, old.last_label)


def _constant_factor(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """[series]: between values [time, series] of the same dates. NaN where there is none."""
    ratios = np.where((new * old > 0), new / np.where(old == 0, np.nan, old), np.nan)[-_LAST_ROWS * 5 :]
    count, factor = (~np.isnan(ratios)).sum(axis=0), _median(ratios)
    # Values in larger units are often rounded to a digit or two.
    scatter = np.where(abs(np.log(factor)) > np.log(_ORDERS_OF_MAGNITUDE), 0.5, _SCATTER)
    is_constant = (abs(ratios / factor - 1) < scatter).sum(axis=0) >= _MOSTLY * count
    return np.where(is_constant & (count >= _FEWEST_ROWS), factor, np.nan)


def _check_size(newer: Panel, new_rows: np.ndarray, old: Panel) -> None:
    """`new_rows` is the newer target, with gaps on the old dates."""
    new, known = (np.where(each != 0, abs(each), np.nan) for each in (new_rows, old.target[-_LAST_ROWS:]))
    size, lasting = _median(new), (~np.isnan(new)).sum(axis=0) >= _FEWEST_ROWS
    factor, beyond_range = size / _median(known), np.maximum(size / np.fmax.reduce(known), np.fmin.reduce(known) / size)
    far = (abs(np.log(factor)) > np.log(_ORDERS_OF_MAGNITUDE)) & (beyond_range > _BEYOND_IN_MOST)
    in_most = far.sum() > np.isfinite(factor).sum() / 2 and (lasting.any() or far.sum() >= _FEWEST_ROWS)
    if (changed := far if in_most else far & lasting & (beyond_range > _BEYOND_IN_ONE)).any():
        raise _other_units(f"new values of {old.target_name}", newer, changed, factor, "the model's last ones")


def _median(values: np.ndarray) -> np.ndarray:
    """[time, series] -> [series], over the values that are not NaN."""
    middle = ((~np.isnan(values)).sum(axis=0, keepdims=True) - 1) // 2
    return np.take_along_axis(np.sort(values, axis=0), middle.clip(0), 0)[0]


def _other_units(what: str, newer: Panel, changed: np.ndarray, factor: np.ndarray, beside: str) -> UserError:
    names = named(newer, changed)
    return UserError(
        f"The newer data seems to be in other units: in {names.count:,} series ({names}), the {what} are "
        f"{np.median(factor[changed]):.3g} times {beside}.",
        "Convert it to the units of the model's data, or fit again on it.",
    )

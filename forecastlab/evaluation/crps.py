"""The continuous ranked probability score: twice the quantile loss, integrated over all levels."""

import numpy as np

from forecastlab.evaluation.marginals import Marginals

_WIDE = 8  # rounding changes the score of a distribution that spans more whole numbers by a percent or less
_FLAT = 1e-4  # a smaller rise between two knots counts as none, since dividing by it would lose the digits


def crps(marginals: Marginals, actual: np.ndarray) -> np.ndarray:
    """[origin, step, series], exactly. With e(level) = quantile - actual, it is 2 ∫ max(e, 0) - level * e."""
    knots, errors = marginals.knots, marginals.values - actual[..., None]
    score = _of_linear_pieces(errors.reshape(-1, len(knots)), knots).reshape(actual.shape)
    rounded = marginals.whole & (errors[..., -1] - errors[..., 0] < _WIDE) & (actual == actual.round())
    score[rounded] = _when_rounded(errors[rounded], knots)
    return score


def _of_linear_pieces(errors: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """[cell], from errors [cell, knot]."""
    widths, low, high = np.diff(knots), knots[:-1], knots[1:]
    by_level = np.append(widths * (2 * low + high), 0) / 6 + np.append(0, widths * (low + 2 * high)) / 6
    above = np.maximum(errors, 0) @ np.convolve(widths, [0.5, 0.5])
    # The trapezoid rule is too high on the one piece that crosses zero.
    piece = ((errors < 0).sum(axis=1) - 1).clip(0, len(widths) - 1)
    cells = np.arange(len(errors))
    start, end = errors[cells, piece], errors[cells, piece + 1]
    excess = np.divide(-start * end, 2 * (end - start), out=np.zeros(len(errors)), where=(start < 0) & (end > 0))
    return np.asarray(2 * (above - excess * widths[piece] - errors @ by_level))


def _when_rounded(errors: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """[cell]: the same integral of the rounded errors, by their antiderivatives along each piece."""
    widths, nearest = np.diff(knots), errors.round()
    shift = nearest[:, :1]  # small numbers keep their digits
    errors, nearest = errors - shift, nearest - shift
    area = nearest * (errors - nearest / 2)  # ∫ round(e) from 0
    moment = nearest * (errors**2 / 2 - (4 * nearest**2 - 1) / 24)  # ∫ e round(e) from 0
    rise = np.diff(errors)
    flat, rise = rise < _FLAT, np.maximum(rise, _FLAT)
    mean = np.where(flat, nearest[:, 1:], np.diff(area) / rise)
    # The mean of round(e) times the share of the piece that lies behind.
    leaning = np.where(flat, mean / 2, (np.diff(moment) - errors[:, :-1] * np.diff(area)) / rise**2)
    by_level = mean @ (widths * knots[:-1]) + leaning @ widths**2 + shift[:, 0] / 2
    positive = np.maximum(nearest + shift, 0)
    area_above = positive * (errors + shift - positive / 2)
    above = np.where(flat, positive[:, 1:], np.diff(area_above) / rise) @ widths
    return np.asarray(np.maximum(2 * (above - by_level), 0))

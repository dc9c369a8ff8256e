"""Hold each sample against the fit before it: to weigh it robustly, and to notice that the model has shifted.

z = √w·r / (s·√(1 + leverage)) is a sample's surprise, where s is the noise. A key's *watch* keeps a recent
fit to measure it by, renewed every few samples.

A change is found by Page's cumulative sums of z − ALLOWANCE and −z − ALLOWANCE. While either is raised, the
watch is renewed less often, so that it doesn't absorb the step that it is measuring.
"""

import math

from fitd.numerics.compiler import Floats, Wides, inner, spliced
from fitd.numerics.elimination import UNFIXED
from fitd.numerics.holding import solve_holding
from fitd.numerics.layout import CENTER, EPOCH, FADED, FADED_SQUARED, WEIGHT, first_column
from fitd.numerics.losses import robust_weight
from fitd.numerics.uncertainty import whiten
from fitd.windows.store import Bank
from fitd.windows.sums import newest_scale, summarise

# The rows of a watch. The whitening W of `uncertainty` follows them.
STATE, MIDDLE, COEF, WHITENING = range(4)
# In its state. FREEDOM is 0 until there is a fit to go by.
AGE, SAMPLES, FREEDOM, NOISE, SCALE, UP, DOWN, QUIET, STREAK, STREAK_LEAST = range(10)

_ALLOWANCE, _ALARM = 1.25, 5.6
_MOST_SURPRISE = 4.0  # so that it takes three samples, however wild, to raise the alarm
_SETTLED = 30  # samples without an alarm before the next one is news
_CLIP, _CLIPPED_VARIANCE = 1.5, 0.7785  # of Huber's scale: E min(z², 1.5²) for Gaussian z


def watch_shape(terms: int) -> tuple[int, int]:
    return WHITENING + terms - 1, max(terms, STREAK_LEAST + 1)


@spliced
def renew_if_due(bank: Bank, slot: int) -> None:
    state = bank.store.watches[slot, STATE]
    patience = 16.0 if max(state[UP], state[DOWN]) > 1 else min(state[SAMPLES] / 16, 8.0)
    if state[AGE] >= patience and bank.store.keys[slot].accepted:
        summarise(bank, slot, bank.summary)
        scale = newest_scale(bank, slot, bank.summary[EPOCH])
        squares = solve_holding(
            bank.layout, bank.rule.form, bank.summary, bank.store.holds[slot], scale, bank.system
        )
        _renew(bank, bank.store.watches[slot], bank.summary, squares, scale)


@inner
def _renew(bank: Bank, watch: Floats, summary: Wides, squares: float, scale: float) -> None:
    layout, system, state = bank.layout, bank.system, watch[STATE]
    k, faded = layout.terms - 1, summary[FADED].real
    n_eff = faded * faded / summary[FADED_SQUARED].real
    state[AGE], state[SAMPLES], state[FREEDOM] = 0, faded * scale, n_eff - k if n_eff > k + 0.5 else 0
    state[NOISE] = math.sqrt(max(squares, 0.0) / faded * n_eff / (n_eff - k))
    whiten(system, watch[WHITENING:])
    for column in range(layout.columns):
        watch[MIDDLE, column] = summary[CENTER + column].real
    for term in range(k):
        watch[COEF, term] = system.coef[term].real
        if system.fates[term] == UNFIXED:  # nothing is known along it, so a sample there is no surprise
            for j in range(k):
                watch[WHITENING + term, j] = system.rows[term, j].real * 1e100
        for j in range(k):
            watch[WHITENING + term, j] /= math.sqrt(scale)


@inner
def examine(bank: Bank, slot: int, row: Floats, is_in_order: bool) -> bool:
    """Weigh a row, if the loss is robust, and return whether it completes the evidence of a change."""
    state = bank.store.watches[slot, STATE]
    state[AGE] += 1
    if not (state[FREEDOM] and row[WEIGHT]):
        return False
    error, least = _error(bank, bank.store.watches[slot], row)
    noise, freedom = max(state[NOISE], least), state[FREEDOM]
    if bank.rule.loss:
        noise = state[SCALE] = max(state[SCALE] if freedom > 4 and state[SCALE] else noise, least)
        if is_in_order:
            _track_scale(state, abs(error), noise)
        row[WEIGHT] *= robust_weight(bank.rule.loss, error / noise * min(freedom / 8, 1.0))
    if not (bank.rule.detects and is_in_order and freedom >= 8):
        return False
    t = error / noise
    return _accumulate(
        state, t * (1 - 0.25 / freedom) / math.sqrt(1 + t * t / (2 * freedom))
    )  # Student's to normal


@inner
def _error(bank: Bank, watch: Floats, row: Floats) -> tuple[float, float]:
    """z·s, and the noise that is no more than rounding."""
    layout, terms = bank.layout, bank.system.remaining
    k, u, y = layout.terms - 1, first_column(layout, row), row[layout.first_column + layout.columns - 1]
    residual, size, leverage = y, abs(y), 0.0
    for term in range(k):
        column = term - layout.degree
        if column > 0:
            terms[term] = row[layout.first_column + column] - watch[MIDDLE, column]
        else:
            terms[term] = terms[term - 1] * (u.real - watch[MIDDLE, 0] + u.imag) if term else 1.0
        residual -= watch[COEF, term] * terms[term]
        size += abs(watch[COEF, term] * terms[term])
        along = 0.0
        for j in range(term + 1):
            along += watch[WHITENING + term, j] * terms[j]
        leverage += along * along
    shrink = 1 / math.sqrt(1 / row[WEIGHT] + leverage)
    return residual * shrink, max(1e-13 * (size - abs(y)) * shrink, 1e-150)


@inner
def _track_scale(state: Floats, error: float, scale: float) -> None:
    """A long enough streak of outliers is the new truth, and the scale grows to admit it."""
    excess = min(error / scale, _CLIP) ** 2 / _CLIPPED_VARIANCE - 1
    state[SCALE] = scale * math.sqrt(1 + excess / max(state[SAMPLES], 4.0))
    state[STREAK_LEAST] = min(state[STREAK_LEAST], error) if state[STREAK] else error
    state[STREAK] = state[STREAK] + 1 if error > 3 * scale else 0
    if state[STREAK] > max(8.0, state[SAMPLES] / 3):
        state[SCALE], state[STREAK] = state[STREAK_LEAST], 0


@inner
def _accumulate(state: Floats, z: float) -> bool:
    z = min(max(z, -_MOST_SURPRISE), _MOST_SURPRISE)
    allowance = 0.5 if state[QUIET] else _ALLOWANCE  # the fit takes a while to follow, and that is one change
    state[UP], state[DOWN] = max(state[UP] + z - allowance, 0.0), max(state[DOWN] - z - allowance, 0.0)
    was_quiet = state[QUIET] > 0
    state[QUIET] = max(state[QUIET] - 1, 0.0)
    if max(state[UP], state[DOWN]) <= _ALARM:
        return False
    state[UP], state[DOWN], state[QUIET] = 0, 0, _SETTLED
    return not was_quiet

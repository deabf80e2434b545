"""From counts to eigenvalues. Ranks count from 0 at the smallest; values are in `Matrix` units."""

import math

import numpy as np

from simstudy.core.jit import kernel
from simstudy.spectra.counting import (
    COUNTS,
    LAPLACIAN,
    NORMALIZED,
    POINTS,
    STANDARD,
    Matrix,
    count_below,
    count_lanes,
    log_polynomial,
)
from simstudy.spectra.lanes import WIDTH

# An eigenvalue nearer to zero than this is zero.
FLOOR = 1e-24
# The relative width at which a bracket is closed. The fit inside it is usually far closer.
TOLERANCE = 1e-10

# A bracket is a row of floats: three points, each with its count and log polynomial, and the
# number of fits since it last halved. NEAR is the newest end, and OUTER the end that it replaced.
NEAR, FAR, OUTER, STALLS = 0, 3, 6, 9
COUNT, LOG = 1, 2


@kernel
def between(one: float, other: float, share: float) -> float:
    """A point `share` of the way across a bracket: by ratio if it spans orders of magnitude."""
    ratio = other / one
    return one * ratio**share if ratio > 16 or 0 < ratio < 1 / 16 else one + share * (other - one)


@kernel
def eigenvalue(matrix: Matrix, rank: int) -> float:
    """One eigenvalue to the last few bits, by cutting its bracket at every lane."""
    work = matrix.work
    low, high = matrix.lowest, matrix.highest
    # Most eigenvalues that are sought alone lie near the top.
    for lane in range(WIDTH):
        work[POINTS, lane] = high * (lane - 1) / (WIDTH - 1)
    work[POINTS, 0], work[POINTS, 1] = -FLOOR, FLOOR
    while True:
        count_lanes(matrix)
        for lane in range(WIDTH):
            if work[COUNTS, lane] > rank:
                high = work[POINTS, lane]
                break
            low = work[POINTS, lane]
        if low >= -FLOOR and high <= FLOOR:
            return 0.0
        if not high - low > 1e-14 * abs(high):
            return (low + high) / 2
        for lane in range(WIDTH):
            work[POINTS, lane] = between(low, high, (lane + 1) / (WIDTH + 1))


@kernel
def starting_points(matrix: Matrix) -> np.ndarray:
    """About one point per eigenvalue, ascending, from what each node would give on its own."""
    guesses = np.empty(matrix.weight.size)
    for step in range(guesses.size):
        weight, total = matrix.weight[step], matrix.diagonal[step]
        if matrix.kind == STANDARD:
            guesses[step] = total + 2 * weight
        elif matrix.kind == NORMALIZED:
            guesses[step] = 2 * weight / total
        else:
            guesses[step] = abs(weight) * (2 if matrix.kind == LAPLACIAN else 1)
    guesses.sort()
    points = np.empty(guesses.size + 4)
    points[0], points[1], points[2], size = -matrix.highest, -FLOOR, FLOOR, 3
    for step in range(1, guesses.size):
        # Just off the midpoint, since tied guesses are often eigenvalues themselves.
        point = (guesses[step - 1] + guesses[step]) * 0.50000013
        if points[size - 1] * (1 + 1e-9) < point < matrix.highest:
            points[size] = point
            size += 1
    points[size] = matrix.highest
    return points[: size + 1]


@kernel
def _fitted_share(bracket: np.ndarray) -> float:
    """How far from the near end to the far one the bracket's roots seem to lie.

    Fits |x - root|^m exp(a + bx) through the three points, m being the number of roots inside.
    The exponential stands for all the other roots.
    """
    inner = (bracket[NEAR] - bracket[FAR]) / (bracket[OUTER] - bracket[FAR])
    outer = (bracket[OUTER] - bracket[NEAR]) / (bracket[OUTER] - bracket[FAR])
    dip = inner * (bracket[NEAR + LOG] - bracket[OUTER + LOG])
    dip += outer * (bracket[NEAR + LOG] - bracket[FAR + LOG])
    dip = dip / abs(bracket[FAR + COUNT] - bracket[NEAR + COUNT]) - inner * math.log(inner)
    # Solve s - inner ln(e^s + outer) = dip for the log odds s. The left side is concave, so
    # Newton's method climbs to the answer from where either asymptote meets the right side.
    log_odds = min(max(dip + inner * math.log(outer), dip / outer), 40.0)
    odds = math.exp(log_odds)
    for _ in range(8):
        miss = dip - log_odds + inner * math.log(odds + outer)
        change = miss * (odds + outer) / (outer * (odds + 1))
        if abs(change) < 1e-3:
            odds *= 1 + change
            break
        log_odds = min(log_odds + change, 40.0)
        odds = math.exp(log_odds)
    return odds / (1 + odds)


@kernel
def _next_point(bracket: np.ndarray) -> float:
    near, far = bracket[NEAR], bracket[FAR]
    if math.isnan(bracket[OUTER]) or bracket[STALLS] >= 4 or not 1 / 16 < far / near < 16:
        return between(near, far, 0.5)
    # Stepping no less than this carries the last point across the root, closing the bracket.
    least = min(0.9 * TOLERANCE * min(abs(near), abs(far)) / abs(far - near), 0.5)
    share = _fitted_share(bracket)
    return near + (far - near) * (min(max(share, least), 1 - least) if share >= 0 else 0.5)


@kernel
def _keep_open(bracket: np.ndarray, first: int, values: np.ndarray) -> bool:
    """Whether a bracket needs more counts. If it has closed, write its eigenvalues to `values`."""
    near, far = bracket[NEAR], bracket[FAR]
    start = max(int(min(bracket[NEAR + COUNT], bracket[FAR + COUNT])) - first, 0)
    stop = min(int(max(bracket[NEAR + COUNT], bracket[FAR + COUNT])) - first, values.size)
    if start >= stop:
        return False
    if abs(near) <= FLOOR and abs(far) <= FLOOR:
        value = 0.0
    elif abs(far - near) > TOLERANCE * abs(near):
        return True
    else:
        # So close to m roots, the polynomial's m-th root is a straight line.
        roots = abs(bracket[FAR + COUNT] - bracket[NEAR + COUNT])
        odds = math.exp((bracket[FAR + LOG] - bracket[NEAR + LOG]) / roots)
        value = near + (far - near) / (1 + odds) if odds >= 0 else near
    for rank in range(start, stop):
        values[rank] = value
    return False


@kernel
def eigenvalue_range(matrix: Matrix, points: np.ndarray, first: int, values: np.ndarray) -> None:
    """Fill `values` with the eigenvalues from rank `first` on, starting from ascending `points`."""
    counts, logs = count_below(matrix, points)
    # Open brackets hold different eigenvalues, so there are never more than `values`.
    waiting, taken = np.empty((values.size + 1, STALLS + 1)), np.empty((WIDTH, STALLS + 1))
    pending = 0
    for index in range(1, points.size):
        counts[index] = min(max(counts[index], counts[index - 1]), matrix.size)
        bracket = waiting[pending]
        for end, at in ((NEAR, index - 1), (FAR, index)):
            bracket[end], bracket[end + COUNT], bracket[end + LOG] = (
                points[at],
                counts[at],
                logs[at],
            )
        bracket[OUTER], bracket[STALLS] = np.nan, 0
        pending += _keep_open(bracket, first, values)

    work = matrix.work
    while pending:
        lanes = min(pending, WIDTH)
        pending -= lanes
        for lane in range(lanes):
            for field in range(STALLS + 1):
                taken[lane, field] = waiting[pending + lane, field]
            work[POINTS, lane] = _next_point(taken[lane])
        count_lanes(matrix)
        for lane in range(lanes):
            old, point = taken[lane], work[POINTS, lane]
            # Round-off can put a count out of order when the point is all but an eigenvalue.
            count = max(work[COUNTS, lane], min(old[NEAR + COUNT], old[FAR + COUNT]))
            count = min(count, max(old[NEAR + COUNT], old[FAR + COUNT]))
            log = log_polynomial(work, lane)
            for kept, dropped in ((NEAR, FAR), (FAR, NEAR)):
                if count == old[kept + COUNT]:
                    continue
                bracket = waiting[pending]
                bracket[NEAR], bracket[NEAR + COUNT], bracket[NEAR + LOG] = point, count, log
                for field in range(3):
                    bracket[FAR + field] = old[kept + field]
                    bracket[OUTER + field] = old[dropped + field]
                if count != old[dropped + COUNT]:
                    bracket[OUTER] = np.nan
                halved = abs(point - old[kept]) < 0.51 * abs(old[dropped] - old[kept])
                bracket[STALLS] = 0 if halved else old[STALLS] + 1
                pending += _keep_open(bracket, first, values)

"""From counts to eigenvalues. Ranks count from 0 at the smallest; values are in `Matrix` units."""

import math

import numpy as np

from simstudy.core.jit import kernel
from simstudy.spectra.counting import count_below, count_lanes, log_polynomial
from simstudy.spectra.lanes import WIDTH
from simstudy.spectra.matrix import COUNTS, LAPLACIAN, NORMALIZED, POINTS, STANDARD, Matrix

# An eigenvalue nearer to zero than this is zero.
FLOOR = 1e-24
# The relative width at which a bracket is closed. The fit inside it is usually far closer.
TOLERANCE = 1e-10

# A bracket is a row of floats: three points, each with its count and log polynomial, and the
# number of fits since it last halved. NEAR and FAR are its ends. OUTER lies beyond NEAR, with no
# eigenvalue between the two, or is NaN.
NEAR, FAR, OUTER, STALLS = 0, 3, 6, 9
COUNT, LOG = 1, 2


@kernel
def _between(one: float, other: float, share: float) -> float:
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
            work[POINTS, lane] = _between(low, high, (lane + 1) / (WIDTH + 1))


@kernel
def sorted_guesses(matrix: Matrix) -> np.ndarray:
    """The eigenvalue that each node would give on its own, ascending."""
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
    return guesses


@kernel
def starting_points(matrix: Matrix) -> np.ndarray:
    """Ascending points that span the spectrum, about one per eigenvalue."""
    guesses = sorted_guesses(matrix)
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
    dip = dip / _roots(bracket) - inner * math.log(inner)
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


@kernel(inline="always")
def _roots(bracket: np.ndarray) -> float:
    return abs(bracket[FAR + COUNT] - bracket[NEAR + COUNT])


@kernel(inline="always")
def _next_point(bracket: np.ndarray) -> tuple[float, bool]:
    """The point to count at next, or else (with True) the value of the bracket's eigenvalues."""
    near, far = bracket[NEAR], bracket[FAR]
    if abs(near) <= FLOOR and abs(far) <= FLOOR:
        return 0.0, True
    if not 1 / 16 < far / near < 16:
        return _between(near, far, 0.5), False
    least = TOLERANCE * min(abs(near), abs(far)) / abs(far - near)
    if least >= 1:
        # So close to m roots, the polynomial's m-th root is a straight line.
        odds = math.exp((bracket[FAR + LOG] - bracket[NEAR + LOG]) / _roots(bracket))
        return (near + (far - near) / (1 + odds) if odds >= 0 else near), True
    fits = bracket[STALLS] < 4 and not math.isnan(bracket[OUTER])
    share = _fitted_share(bracket) if fits else 0.5
    # The other roots make the log polynomial concave, so a lone root is no farther than its fit.
    if share <= least and _roots(bracket) == 1:
        return near + (far - near) * share, True
    # Stepping no less than this carries a point across the roots, closing the bracket.
    least = min(0.9 * least, 0.5)
    return near + (far - near) * (min(max(share, least), 1 - least) if share >= 0 else 0.5), False


@kernel(inline="always")
def _places(bracket: np.ndarray, first: int, size: int) -> tuple[int, int]:
    """Where the bracket's eigenvalues start and stop, among the `size` ranks from `first` on."""
    one, other = int(bracket[NEAR + COUNT]) - first, int(bracket[FAR + COUNT]) - first
    return max(min(one, other), 0), min(max(one, other), size)


@kernel
def _open_brackets(matrix: Matrix, points: np.ndarray) -> tuple[np.ndarray, int]:
    """A stack of the brackets between ascending points that hold eigenvalues, and its height."""
    counts, logs = count_below(matrix, points)
    for index in range(1, points.size):
        counts[index] = max(counts[index], counts[index - 1])
    # Brackets hold different eigenvalues, so there are never more of them than that.
    stack, height = np.empty((int(counts[-1] - counts[0]) + 1, STALLS + 1)), 0
    for high in range(1, points.size):
        if counts[high] == counts[high - 1]:
            continue
        ends = high - 1, high, max(high - 2, 0)
        if high + 1 < points.size and counts[high + 1] == counts[high]:
            ends = high, high - 1, high + 1
        for end, index in zip((NEAR, FAR, OUTER), ends):
            stack[height, end] = points[index]
            stack[height, end + COUNT], stack[height, end + LOG] = counts[index], logs[index]
        if ends[2] == ends[0] or counts[ends[2]] != counts[ends[0]]:
            stack[height, OUTER] = np.nan
        stack[height, STALLS] = 0
        height += 1
    return stack, height


@kernel
def eigenvalue_range(matrix: Matrix, points: np.ndarray, first: int, values: np.ndarray) -> None:
    """Fill `values` with the eigenvalues from rank `first` on, starting from ascending `points`."""
    stack, height = _open_brackets(matrix, points)
    taken, work = np.empty((WIDTH, STALLS + 1)), matrix.work
    while height:
        lanes = 0
        while height and lanes < WIDTH:
            height -= 1
            for field in range(STALLS + 1):
                taken[lanes, field] = stack[height, field]
            start, stop = _places(taken[lanes], first, values.size)
            point, settled = _next_point(taken[lanes])
            if settled:
                for place in range(start, stop):
                    values[place] = point
            elif start < stop:
                work[POINTS, lanes] = point
                lanes += 1
        if lanes:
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
                new = stack[height]
                new[NEAR], new[NEAR + COUNT], new[NEAR + LOG] = point, count, log
                for field in range(3):
                    new[FAR + field], new[OUTER + field] = old[kept + field], old[dropped + field]
                if count != old[dropped + COUNT]:
                    new[OUTER] = np.nan
                halved = abs(point - old[kept]) < 0.51 * abs(old[dropped] - old[kept])
                new[STALLS] = 0 if halved else old[STALLS] + 1
                height += 1

"""Gaussian kernel densities of one tree's log eigenvalues, which ascend and carry counts."""

import math

import numpy as np

from simstudy.core.jit import kernel

# Further than this many bandwidths, an eigenvalue adds nothing.
REACH = 6.5
# Peakedness is read on RPANDA's grid: this many points, to 3 bandwidths beyond the data.
PEAK_POINTS = 4096
# Eigenvalues are good to this share, so a smaller spread is round-off.
ROUND_OFF = 1e-9


@kernel
def central_moments(values: np.ndarray, counts: np.ndarray) -> tuple[float, float, float, float]:
    """The number of values, and their second, third and fourth central moments."""
    total = mean = second = third = fourth = 0.0
    for at in range(values.size):
        total += counts[at]
        mean += counts[at] * values[at]
    for at in range(values.size):
        offset = values[at] - mean / total
        square = counts[at] * offset * offset
        second += square
        third += square * offset
        fourth += square * offset * offset
    return total, second / total, third / total, fourth / total


@kernel
def _quantile(values: np.ndarray, counts: np.ndarray, rank: float) -> float:
    """The value at a fractional rank, by linear interpolation."""
    at, passed = 0, counts[0]
    while passed <= rank:
        at += 1
        passed += counts[at]
    beyond = rank - (passed - 1)
    return values[at] + beyond * (values[at + 1] - values[at]) if beyond > 0 else values[at]


@kernel
def silverman(logs: np.ndarray, counts: np.ndarray, normalized: bool) -> float:
    """Silverman's rule of thumb, or NaN if the values do not vary."""
    total, variance, _, _ = central_moments(logs, counts)
    # Normalised eigenvalues are solved for their excess over 1, so their logs are that much finer.
    noise = ROUND_OFF * (max(logs[-1], -logs[0]) if normalized else 1.0)
    if not logs[-1] - logs[0] > noise:
        return np.nan
    spread = math.sqrt(variance * total / (total - 1))
    upper = _quantile(logs, counts, 0.75 * (total - 1))
    quartile_range = upper - _quantile(logs, counts, 0.25 * (total - 1))
    if quartile_range > ROUND_OFF * (abs(upper) + ROUND_OFF if normalized else 1.0):
        spread = min(spread, quartile_range / 1.34)
    return 0.9 * spread * total**-0.2


@kernel
def _first_above(logs: np.ndarray, bound: float) -> int:
    low, high = 0, logs.size
    while low < high:
        middle = (low + high) // 2
        if logs[middle] <= bound:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _kernel_sum(logs: np.ndarray, counts: np.ndarray, bandwidth: float, x: float) -> float:
    """The density at x, times the number of values and the Gaussian's normaliser."""
    total, scale = 0.0, -0.5 / bandwidth**2
    for at in range(_first_above(logs, x - REACH * bandwidth), logs.size):
        if logs[at] > x + REACH * bandwidth:
            break
        total += counts[at] * math.exp(scale * (logs[at] - x) ** 2)
    return total


@kernel
def add_density(
    logs: np.ndarray,
    counts: np.ndarray,
    bandwidth: float,
    start: float,
    step: float,
    out: np.ndarray,
) -> None:
    """Add the density at `start + i * step` to `out[i]`."""
    height = 1 / (counts.sum() * bandwidth * math.sqrt(2 * math.pi))
    pace = step / bandwidth
    decay = math.exp(-pace * pace)
    for at in range(logs.size):
        place = (logs[at] - start) / step
        first = max(math.ceil(place - REACH / pace), 0)
        # Along an even grid, a Gaussian's successive ratios form a geometric series.
        offset = (first - place) * pace
        value = height * counts[at] * math.exp(-0.5 * offset * offset)
        ratio = math.exp(-pace * (offset + 0.5 * pace))
        for point in range(first, min(math.floor(place + REACH / pace) + 1, out.size)):
            out[point] += value
            value *= ratio
            ratio *= decay


@kernel
def peak(
    logs: np.ndarray, counts: np.ndarray, bandwidth: float, start: float, step: float
) -> tuple[float, float]:
    """The highest `_kernel_sum` on the grid `start + i * step`, and where it lies.

    A sweep in strides of half a bandwidth finds every summit, and those that could win are climbed.
    """
    stride = max(int(0.5 * bandwidth / step), 1)
    best = where = before = current = 0.0
    point = 0
    while start + (point - stride) * step <= logs[-1] + bandwidth + step:
        x = start + point * step
        after = _kernel_sum(logs, counts, bandwidth, x)
        if current >= max(before, after) and current > 0.95 * best:
            summit, height, move = point - stride, current, stride
            while move > 1:
                move = (move + 1) // 2
                for trial in (summit - move, summit + move):
                    value = _kernel_sum(logs, counts, bandwidth, start + trial * step)
                    if value > height:
                        summit, height = trial, value
            if height > best * (1 + ROUND_OFF):
                best, where = height, start + summit * step
        before, current = current, after
        point += stride
        following = _first_above(logs, x)
        if after == 0 and following < logs.size:
            point = max(point, int((logs[following] - REACH * bandwidth - start) / step))
    return best, where


@kernel
def peak_grid(logs: np.ndarray, bandwidth: float) -> tuple[float, float]:
    """The start and step of the grid on which peakedness is read."""
    return logs[0] - 3 * bandwidth, (logs[-1] - logs[0] + 6 * bandwidth) / (PEAK_POINTS - 1)


@kernel
def peakedness(logs: np.ndarray, counts: np.ndarray, bandwidth: float) -> float:
    """The greatest height of the density on its grid, once scaled to an area of 1 there."""
    start, step = peak_grid(logs, bandwidth)
    if step > bandwidth / 4:
        density = np.zeros(PEAK_POINTS)
        add_density(logs, counts, bandwidth, start, step, density)
        return density.max() / (step * (density.sum() - (density[0] + density[-1]) / 2))
    # On so fine a grid, the trapezoid rule gives the area between its ends.
    area = 0.0
    for at in range(logs.size):
        inside = 1.0
        for gap in (logs[at] - logs[0], logs[-1] - logs[at]):
            if gap < 3 * bandwidth:
                inside -= 0.5 * math.erfc((gap / bandwidth + 3) / math.sqrt(2))
        area += counts[at] * inside
    height, _ = peak(logs, counts, bandwidth, start, step)
    return height / (area * bandwidth * math.sqrt(2 * math.pi))

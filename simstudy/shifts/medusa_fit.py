"""Fit constant birth-death rates to a set of edges by maximum likelihood.

With speciation b, net rate r and sampling fraction p, a set with I inner edges and summed
length L has

    lnL = I ln(pb) - rL - sum of ln(exp(-ra) + pb (1 - exp(-ra)) / r)

over the ages a of its edges' older ends. This form stays finite as extinction nears speciation.
"""

import math

import numpy as np

from simstudy.core.jit import kernel

# A set of inner edges alone can favour infinite turnover. In units of the crown age.
MOST_LOG_SPECIATION = 25.0
TOLERANCE = 1e-10


@kernel
def _expansion(
    events: float,
    length: float,
    ages: np.ndarray,
    weights: np.ndarray,
    sampling: float,
    log_birth: float,
    net_share: float,
) -> tuple[float, float, float, float, float, float]:
    """lnL, its two slopes and minus its three second derivatives, in (ln b, r / b)."""
    birth = math.exp(log_birth)
    net, seen = net_share * birth, sampling * birth
    value = events * math.log(seen) - net * length
    # Derivatives in (b, r), each b-derivative multiplied by b.
    by_b, by_r, by_bb, by_br, by_rr = events, -length, -events, 0.0, 0.0
    for index in range(ages.size):
        age, weight = ages[index], weights[index]
        x = net * age
        decay = math.exp(-x)
        if x < 0.01:
            span = age * (1 - x / 2 * (1 - x / 3 * (1 - x / 4 * (1 - x / 5 * (1 - x / 6)))))
            slope = -(age**2) * (1 / 2 - x / 3 + x * x / 8)
            bend = age**3 * (1 / 3 - x / 4)
        else:
            span = (1 - decay) / net
            slope = (age * decay - span) / net
            bend = -(age * age * decay + 2 * slope) / net
        total = decay + seen * span
        share_b, share_r = seen * span / total, (seen * slope - age * decay) / total
        value -= weight * math.log(total)
        by_b -= weight * share_b
        by_r -= weight * share_r
        by_bb += weight * share_b * share_b
        by_br += weight * (share_b * share_r - seen * slope / total)
        by_rr += weight * (share_r * share_r - (seen * bend + age * age * decay) / total)
    first = by_b + net * by_r
    return (
        value,
        first,
        birth * by_r,
        -(first + by_bb + 2 * net * by_br + net * net * by_rr),
        -birth * (by_r + by_br + net * by_rr),
        -birth * birth * by_rr,
    )


@kernel
def fit(
    events: float,
    length: float,
    ages: np.ndarray,
    weights: np.ndarray,
    sampling: float,
    pure_birth: bool,
    log_birth: float,
    net_share: float,
) -> tuple[float, float, float]:
    """Climb by Newton's method from (ln b, r / b). Return the maximum and where it lies."""
    least_share = 1.0 if pure_birth else 0.0
    here = _expansion(events, length, ages, weights, sampling, log_birth, net_share)
    for _ in range(200):
        value, slope_b, slope_s, bend_b, twist, bend_s = here
        # Absolute curvatures keep the step uphill where the surface is not concave.
        bend_b = max(abs(bend_b), 1e-12)
        step_s = (slope_s - twist * slope_b / bend_b) / max(abs(bend_s - twist**2 / bend_b), 1e-12)
        step_s = min(max(step_s, least_share - net_share), 1 - net_share)
        step_b = min((slope_b - twist * step_s) / bend_b, MOST_LOG_SPECIATION - log_birth)
        promise = slope_b * step_b + slope_s * step_s
        stride = min(1.0, 2 / abs(step_b))
        while stride * promise > TOLERANCE:
            next_b, next_s = log_birth + stride * step_b, net_share + stride * step_s
            here = _expansion(events, length, ages, weights, sampling, next_b, next_s)
            if here[0] > value:
                log_birth, net_share = next_b, next_s
                break
            stride /= 4
        else:
            return value, log_birth, net_share
    return here[0], log_birth, net_share


@kernel
def fit_slices(
    starts: np.ndarray,
    stops: np.ndarray,
    outside: np.ndarray,
    events: np.ndarray,
    lengths: np.ndarray,
    ages: np.ndarray,
    knots: np.ndarray,
    running: np.ndarray,
    sampling: float,
    pure_birth: bool,
    log_birth: float,
    net_share: float,
) -> np.ndarray:
    """The maximum for each slice of a regime's edges or, if `outside`, for the rest of them.

    `running[i]` holds the weights on `knots` that stand for the first i `ages`. The last two
    arguments are the whole regime's fit.
    """
    best = np.empty(starts.size)
    points, weights = np.empty(knots.size), np.empty(knots.size)
    for part in range(starts.size):
        start, stop = starts[part], stops[part]
        count = ages.size - (stop - start) if outside[part] else stop - start
        for index in range(min(count, knots.size)):
            if count <= knots.size:
                edge = start + index
                if outside[part]:
                    edge = index if index < start else index + stop - start
                points[index], weights[index] = ages[edge], 1.0
            else:
                inside = running[stop, index] - running[start, index]
                points[index] = knots[index]
                weights[index] = running[-1, index] - inside if outside[part] else inside
        first_b, first_s = log_birth, net_share
        if 2 * count < ages.size:
            first_b, first_s = math.log(events[part] / lengths[part]), 1.0
        best[part] = fit(
            events[part],
            lengths[part],
            points[:count],
            weights[:count],
            sampling,
            pure_birth,
            first_b,
            first_s,
        )[0]
    return best


def age_summary(ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few dozen knots, and running weights on them, that stand in for any run of `ages`.

    Each edge's term in lnL is smooth in log age, so Chebyshev interpolation gives the sum over
    any number of edges from the knots alone. That makes a search step linear in the tree's size.
    """
    positive = np.sort(ages[ages > 0])
    # Sets too small to hold an age above this one are fitted from their own ages.
    offset = positive[min(15, positive.size - 1)]
    low, width = np.log(offset), np.log1p(positive[-1] / offset)
    count = int(16 + 4 * width)
    nodes = np.polynomial.chebyshev.chebpts1(count)
    basis = np.polynomial.chebyshev.chebvander(nodes, count - 1).T * (2 / count)
    basis[0] /= 2
    places = 2 * (np.log(ages + offset) - low) / width - 1
    running = np.zeros((ages.size + 1, count))
    np.matmul(np.polynomial.chebyshev.chebvander(places, count - 1), basis, out=running[1:])
    return np.exp(low + width * (nodes + 1) / 2) - offset, np.cumsum(running, axis=0, out=running)

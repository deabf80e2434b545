"""Simulation, beside castor's generate_random_tree (the package castorbind), per million tips."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from castorbind.legacy import generate_random_tree

import simstudy as ss
from benchmarks.harness import Row, cpu_seconds, speedup
from simstudy.models import Exponential, Model

TIPS = 1_000_000
SPECIATION, EXTINCTION = 0.2, 0.05
CASTOR = {
    "max_tips": -1,
    "max_extant_tips": -1,
    "max_time": -1,
    "max_time_since_equilibrium": -1,
    "birth_rate_intercept": 0,
    "birth_rate_factor": SPECIATION,
    "birth_rate_exponent": 1,
    "death_rate_intercept": 0,
    "death_rate_factor": EXTINCTION,
    "death_rate_exponent": 1,
    "additional_rates_times": np.empty(0),
    "additional_birth_rates_pc": np.empty(0),
    "additional_death_rates_pc": np.empty(0),
    "additional_periodic": False,
    "coalescent": True,
    "Nsplits": 2,
    "as_generations": False,
    "no_full_extinction": True,
    "include_birth_times": False,
    "include_death_times": False,
}


def castor_seconds(replicates: int, changes: dict[str, Any]) -> float:
    """Per million tips. A run that ends with one tip returns no tree."""
    draw = partial(generate_random_tree, **CASTOR | changes)
    counts: list[int] = []
    seconds = cpu_seconds(
        lambda: counts.append(sum(draw().get("Ntips", 0) for _ in range(replicates)))
    )
    return seconds * TIPS / float(np.mean(counts))


def compare(case: str, model: Model, target: float, **changes: Any) -> Row:
    replicates = round(TIPS / model.expected_tips)
    simulate = partial(ss.simulate, model, replicates)
    ours = cpu_seconds(simulate) * TIPS / simulate().n_tips.sum()
    return speedup(case, ours, castor_seconds(replicates, changes), target)


def run() -> Iterator[Row]:
    for tips in 100, 10_000:
        model = ss.BirthDeath(SPECIATION, EXTINCTION, tips=tips)
        yield compare(f"birth-death, {tips:,} tips", model, 4, max_tips=tips)
        yield compare(
            f"complete, {tips:,} living tips",
            ss.BirthDeath(SPECIATION, EXTINCTION, tips=tips, complete=True),
            2,
            max_extant_tips=tips,
            coalescent=False,
        )
        # castor has no such model. Pure birth is the cheapest that it can draw at this size.
        model = ss.KirkpatrickSlatkin(0.3, tips)
        case = f"Kirkpatrick-Slatkin, {tips:,} tips"
        yield compare(case, model, 2, max_tips=tips, death_rate_factor=0)

    # castor has no mass extinctions either, so it gets a brief pulse that kills as many.
    curve, event, pulse = Exponential(0.25, -0.02), ss.MassExtinction(25, 0.5), 0.5
    times = np.arange(0, 50 + pulse, pulse)
    deaths = np.where(times == event.time, -np.log(event.survival) / pulse, 0)
    for complete in False, True:
        yield compare(
            f"varying rates and a mass extinction{', complete' * complete}",
            ss.BirthDeath(curve, EXTINCTION, age=50, mass_extinctions=[event], complete=complete),
            2,
            max_time=50,
            birth_rate_factor=0,
            additional_rates_times=times,
            additional_birth_rates_pc=curve(times),
            additional_death_rates_pc=deaths,
            coalescent=not complete,
        )

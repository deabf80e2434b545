import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from spectra_support import (
    both_spectra,
    large_tree,
)

import simstudy as ss
from simstudy import spectra
from simstudy.spectra import histogram, solving, whole
from support import caterpillar


@both_spectra
@pytest.mark.parametrize("shape", ["yule", "caterpillar", "viral"])
def test_a_histogram_gives_the_summaries_and_profile_of_the_whole_spectrum(
    shape, normalized, monkeypatch
):
    tree = large_tree(shape, 6000)
    with spectra.reusing_spectra():
        exact, profile = spectra.summaries(tree, normalized)[0], ss.profiles(tree, normalized)[0]
    monkeypatch.setattr(solving, "MOST_SOLVED_NODES", 0)
    with spectra.reusing_spectra():
        binned, _ = spectra.summaries(tree, normalized)
        assert spectra.log_spectra(tree, normalized)[2].max() > 1
        drawn = (
            ss.profiles(tree, normalized),
            spectra.on_common_grid(spectra.own_profiles(tree, normalized)),
        )
    assert binned["eigengap"] == exact["eigengap"]
    for name in exact:
        assert binned[name] == pytest.approx(exact[name], rel=1e-3), name
    for curve in drawn:
        found = np.nan_to_num(
            CubicSpline(curve.log_eigenvalue, curve[0], extrapolate=False)(profile.log_eigenvalue)
        )
        np.testing.assert_allclose(found, profile, atol=1e-3 * profile.max().item())


@pytest.mark.parametrize("spacing", ["even", "random", "growing", "shrinking"])
def test_the_bounded_search_finds_the_eigengap_of_dated_caterpillars(spacing, monkeypatch):
    even, ranks = caterpillar(3000), np.arange(3000.0)
    random = np.append(0, np.random.default_rng(1).exponential(size=2999).cumsum())
    ages = {"even": ranks, "random": random, "growing": ranks**2, "shrinking": ranks**0.5}[spacing]
    age = ages[(2999 - even.heights).astype(int)]
    tree = ss.Tree(even.parent, np.append(0, age[even.parent[1:]] - age[1:]))
    expected = np.diff(ss.eigenvalues(tree)).argmin() + 1
    monkeypatch.setattr(solving, "MOST_SOLVED_NODES", 0)
    monkeypatch.setattr(histogram, "MOST_PROOF_COST", 0)
    assert spectra.summaries(tree, names="eigengap")[0]["eigengap"] == expected


def test_the_eigengap_of_a_huge_caterpillar_takes_few_counts(monkeypatch):
    counted = []

    def counts_at(matrix, points):
        counted.append(points.size)
        assert sum(counted) < 20_000
        return whole.counts_at(matrix, points)

    monkeypatch.setattr(histogram, "counts_at", counts_at)
    assert spectra.summaries(caterpillar(300_000), names="eigengap")[0]["eigengap"] == 1


@both_spectra
def test_a_large_star_has_its_known_spectrum(normalized):
    tips = 30_000
    star = ss.Tree.from_arrays([-1] + [0] * tips)
    found, _ = spectra.summaries(star, normalized)
    largest = (2 * tips + 1) / (2 * tips - 1 if normalized else 1)
    assert found["principal_eigenvalue"] == pytest.approx(largest, rel=1e-12)
    assert found["eigengap"] == tips - 1
    assert found["asymmetry"] == pytest.approx(-(tips - 2) / np.sqrt(tips - 1), rel=1e-6)

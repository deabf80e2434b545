from itertools import permutations

import numpy as np
import pytest
from scipy.stats import fisher_exact
from scipy.stats.contingency import association

from simstudy.compare import association_test, cluster_scores, neighbour_accuracy
from simstudy.core.errors import InputError


def test_scores_of_a_case_worked_by_hand():
    # Of 15 pairs, 6 share a group, 3 a cluster and 2 both.
    found = cluster_scores(list("aaabbb"), [7, 7, 3, 3, 5, 5])
    expected = {"adjusted_rand": (2 - 1.2) / (4.5 - 1.2), "matched_accuracy": 4 / 6, "k": 3}
    assert found == pytest.approx(expected)


def test_matched_accuracy_is_the_best_over_all_matchings():
    groups, clusters = np.random.default_rng(0).integers(4, size=(2, 60))
    best = max((np.array(each)[clusters] == groups).mean() for each in permutations(range(4)))
    assert cluster_scores(groups, clusters)["matched_accuracy"] == best


def test_tied_neighbours_earn_what_chance_would():
    assert neighbour_accuracy(list("aabb"), np.zeros((4, 4))) == pytest.approx(1 / 3)
    places = np.array([0, 1, 3, 9])
    assert neighbour_accuracy(list("aabb"), abs(places[:, None] - places)) == 0.75


def test_permutation_test_agrees_with_the_exact_one():
    table = [[8, 2], [3, 7]]
    groups, clusters = np.repeat(list("ab"), 10), np.repeat([0, 1, 0, 1], np.ravel(table))
    found = association_test(groups, clusters, permutations=20_000)
    assert found["cramers_v"] == pytest.approx(association(table))
    assert abs(found["p_value"] - fisher_exact(table).pvalue) < 4 * found["p_mcse"]


def test_permutation_test_never_gives_zero_and_needs_two_of_each():
    groups = np.repeat([0, 1], 40)
    assert association_test(groups, groups, permutations=99)["p_value"] == 0.01
    assert np.isnan(association_test(groups, 0 * groups)["p_value"])
    with pytest.raises(InputError, match="one group and one cluster for each tree"):
        association_test(groups, groups[1:])

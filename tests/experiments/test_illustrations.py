import pytest

import simstudy as ss
from simstudy.experiments import illustrations


def test_the_worked_example_and_the_contrasts():
    results = ss.run_experiment(illustrations, replicates=20, models={"yule": ss.Yule(tips=9)})
    # The values printed with Fig. 1 of Chindelevitch et al. (2021).
    assert results.betweenness.max() == 45
    assert results.closeness.max().item() == pytest.approx(1 / 48)
    assert results.eigenvector.max().item() == pytest.approx(0.698, abs=5e-4)
    for statistic, (_, lowest, highest) in illustrations.CONTRASTS.items():
        assert results[statistic].sel(tree=lowest) < results[statistic].sel(tree=highest)
    assert results.tips.sel(tree="stemmy and tippy") == 100

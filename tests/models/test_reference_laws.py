"""Quick versions of the checks in verification/test_simulators.py."""

import pytest
from models_support import (
    BETAS,
    CASES,
    FORWARD_MODELS,
    LEAST_P,
    MOST_Z,
    THEORY,
    against_forward,
    measured,
    p_values,
    peer_sample,
    reference_model,
    z_scores,
)

import simstudy as ss


@pytest.mark.parametrize("name", CASES.index)
def test_a_reference_case_has_its_exact_means_and_its_peers_distribution(name):
    table = measured(ss.simulate(reference_model(name), 3000, seed=1))
    assert z_scores(name, table).abs().max() < MOST_Z
    assert p_values(peer_sample(name), table).min() > LEAST_P


@pytest.mark.parametrize("name", CASES.index.difference(list(BETAS)))
def test_a_rate_five_percent_off_fails(name):
    table = measured(ss.simulate(reference_model(name, speciation=1.05), 3000, seed=1))
    assert z_scores(name, table).abs().max() > MOST_Z


@pytest.mark.parametrize(("name", "exact"), [*THEORY.query("statistic == 'tips'").expected.items()])
def test_expected_tips_are_exact(name, exact):
    assert reference_model(name).expected_tips == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize("name", FORWARD_MODELS)
def test_the_direct_samplers_match_the_forward_process(name):
    assert against_forward(FORWARD_MODELS[name], 600).min() > LEAST_P

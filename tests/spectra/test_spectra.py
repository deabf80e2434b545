import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy as ss
from simstudy import spectra
from simstudy.core.threads import thread_limit
from simstudy.spectra import solving
from simstudy.trees import as_forest
from spectra_support import adjacency, dense_eigenvalues, laplacian
from support import DATA, caterpillar, external

both_spectra = pytest.mark.parametrize("normalized", [False, True])


@pytest.fixture(scope="module")
def reference():
    return ss.read_trees(DATA / "statistics" / "trees.nwk")


def awkward_trees(count, lengths):
    """Random trees with polytomies and single-child nodes."""
    rng = np.random.default_rng(1)
    for size in rng.integers(2, 50, count):
        parent = [-1, *(rng.integers(max(0, node - 6), node + 1) for node in range(size - 1))]
        yield ss.Tree.from_arrays(parent, lengths(rng, size))


LENGTHS = {
    "zeros": lambda rng, size: np.append(
        [0, 1], rng.random(size - 2) * (rng.random(size - 2) > 0.4)
    ),
    "ties": lambda rng, size: rng.integers(1, 3, size),
    "negative": lambda rng, size: np.append([0, 3], rng.random(size - 2) - 0.1),
    "many scales": lambda rng, size: 10 ** rng.uniform(-9, 0, size),
}


@both_spectra
def test_eigenvalues_match_a_dense_solve(reference, normalized):
    for tree in reference:
        expected = dense_eigenvalues(tree, normalized)
        np.testing.assert_allclose(ss.eigenvalues(tree, normalized), expected, rtol=1e-9)


@both_spectra
@pytest.mark.parametrize("lengths", LENGTHS)
def test_eigenvalues_of_awkward_trees(lengths, normalized):
    # A normalised eigenvalue that coincides with one of a clade's keeps only half its digits.
    tolerance = 1e-8 if normalized else 1e-10
    for tree in awkward_trees(100, LENGTHS[lengths]):
        expected = dense_eigenvalues(tree, normalized)
        np.testing.assert_allclose(ss.eigenvalues(tree, normalized), expected, rtol=tolerance)


@both_spectra
def test_eigenvalues_of_viral_trees(normalized):
    for path in external("viral").glob("*/*.nwk.gz"):
        tree = ss.read_trees(path)[4]
        expected = dense_eigenvalues(tree, normalized)
        np.testing.assert_allclose(ss.eigenvalues(tree, normalized), expected, rtol=1e-9)


@both_spectra
@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_child_order_and_unit_do_not_matter(reference, normalized, unit):
    tree = reference[18]
    backwards = np.where(tree.parent < 0, -1, tree.n_nodes - 1 - tree.parent)[::-1]
    mirrored = ss.Tree.from_arrays(backwards, tree.length[::-1] * unit)
    expected = ss.eigenvalues(tree, normalized) * (1 if normalized else unit)
    np.testing.assert_allclose(ss.eigenvalues(mirrored, normalized), expected, rtol=1e-9)
    names = ["asymmetry", "eigengap", "peakedness", "profile_kurtosis"]
    for values in spectra.summaries(as_forest([tree, mirrored]), normalized, names)[0].values():
        assert values[1] == pytest.approx(values[0], rel=1e-6)


@both_spectra
def test_summaries_follow_the_reference(reference, normalized):
    dense = pd.read_csv(DATA / "statistics" / "dense.csv")
    found, _ = spectra.summaries(reference, normalized)
    tolerances = {
        "principal_eigenvalue": 1e-9,
        "asymmetry": 1e-6,
        "peakedness": 1e-4,
        "eigengap": 0,
    }
    for name, tolerance in tolerances.items():
        expected = dense[f"{'n' * normalized}mgl_{name}"]
        np.testing.assert_allclose(found[name], expected, rtol=tolerance, err_msg=name)


@both_spectra
def test_profiles_and_their_moments_match_a_direct_sum(reference, normalized):
    trees = reference[[3, 8, 17, 31]]
    found, _ = spectra.summaries(trees, normalized)
    for index, (tree, profile) in enumerate(zip(trees, ss.profiles(trees, normalized))):
        x, width = profile.log_eigenvalue.values, profile.bandwidth.item()
        logs = np.log(dense_eigenvalues(tree, normalized))
        rule = 0.9 * min(logs.std(ddof=1), stats.iqr(logs) / 1.34) * logs.size**-0.2
        assert width == pytest.approx(rule if normalized else 0.1)
        density = stats.norm.pdf(x[:, None], logs, width).mean(axis=1)
        np.testing.assert_allclose(profile, density, atol=1e-7 * density.max())
        moments = [np.average((x - logs.mean()) ** k, weights=density) for k in (2, 3, 4)]
        assert found["profile_skewness"][index] == pytest.approx(
            moments[1] / moments[0] ** 1.5, 1e-4
        )
        assert found["profile_kurtosis"][index] == pytest.approx(
            moments[2] / moments[0] ** 2 - 3, 1e-4
        )
        assert found["profile_mode"][index] == pytest.approx(x[density.argmax()], abs=x[1] - x[0])


@both_spectra
@pytest.mark.parametrize("bandwidth", [None, 1e-7, 0.3])
def test_every_profile_has_unit_area_on_the_common_grid(reference, normalized, bandwidth):
    profiles = ss.profiles(reference, normalized, bandwidth)
    np.testing.assert_allclose(profiles.integrate("log_eigenvalue"), 1, rtol=1e-5)


@both_spectra
def test_what_is_undefined_is_nan_with_a_reason(normalized):
    texts = ["(a:0,b:0);", "(a:1,b:2);", "(a:-3,b:1,c:1);", "a;"]
    forest = as_forest(map(ss.Tree.from_newick, texts))
    profiles = ss.profiles(forest, normalized)
    values, reasons = spectra.summaries(forest, normalized)
    for undefined in (
        profiles.isnull().all("log_eigenvalue"),
        profiles.reason != "",
        reasons != "",
    ):
        assert list(undefined) == [True, False, True, True]
    assert np.isnan(values["peakedness"]).tolist() == [True, False, True, True]
    solved = spectra.log_spectra(forest, normalized)
    assert spectra.profiles_of(spectra.LogSpectra.from_texts(solved.to_texts())).identical(profiles)
    assert ss.profiles([], normalized).sizes["tree"] == 0


@pytest.mark.parametrize("weighted", [False, True])
def test_graph_spectra_match_a_dense_solve(weighted):
    forest = as_forest(tree for each in LENGTHS.values() for tree in awkward_trees(30, each))
    for name, build in (("adjacency", adjacency), ("laplacian", laplacian)):
        least, most = (
            spectra.graph_extremes(forest, name, weighted, end) for end in ("min", "max")
        )
        for index, tree in enumerate(forest):
            expected = np.linalg.eigvalsh(build(tree, weighted))[::-1]
            noise = 1e-14 * expected[0]
            found = getattr(spectra, f"{name}_spectrum")(tree, weighted)
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=noise)
            assert most[index] == pytest.approx(expected[0], rel=1e-12)
            positive = expected[expected > (1e-10 * expected[0] if name == "adjacency" else noise)]
            assert least[index] == pytest.approx(positive[-1], rel=1e-9, abs=noise)


def test_eigenvector_centrality_separates_nearly_tied_eigenvalues():
    tied = ss.Tree.from_newick("((a:1,b:1e-9):1e-7,(c:1.0000001,d:1e-9):1e-7);")
    for tree in [
        tied,
        *awkward_trees(50, LENGTHS["many scales"]),
        *awkward_trees(50, LENGTHS["negative"]),
    ]:
        expected = np.abs(np.linalg.eigh(adjacency(tree, True))[1][:, -1])
        np.testing.assert_allclose(spectra.eigenvector_centrality(tree, True), expected, atol=1e-7)


def large_tree(shape, tips):
    if shape == "caterpillar":
        return caterpillar(tips)
    tree = ss.simulate(ss.Yule(tips=tips), seed=1)[0]
    rng = np.random.default_rng(1)
    factors = {
        "yule": 1,
        "viral": rng.lognormal(0, 2, tree.n_nodes) * (rng.random(tree.n_nodes) > 0.3),
    }
    return ss.Tree(tree.parent, tree.length * factors[shape])


@both_spectra
@pytest.mark.parametrize("shape", ["yule", "caterpillar", "viral"])
def test_a_histogram_gives_the_summaries_of_the_whole_spectrum(shape, normalized, monkeypatch):
    forest = as_forest(large_tree(shape, 6000))
    whole, _ = spectra.summaries(forest, normalized)
    monkeypatch.setattr(solving, "MOST_NODES_SOLVED", 0)
    with spectra.reusing_spectra():
        binned, _ = spectra.summaries(forest, normalized)
        assert spectra.log_spectra(forest, normalized).logs.size < 6000
    assert binned["eigengap"] == whole["eigengap"]
    for name in whole:
        assert binned[name] == pytest.approx(whole[name], rel=1e-3), name


def test_threads_and_company_change_nothing(reference, monkeypatch):
    with thread_limit(1):
        alone = ss.eigenvalues(reference[7]), spectra.summaries(reference[7:8])[0]
    monkeypatch.setattr(solving, "TASK_WORK", 10_000)
    with thread_limit(2):
        np.testing.assert_array_equal(ss.eigenvalues(reference[7]), alone[0])
        for name, values in spectra.summaries(reference)[0].items():
            assert values[7] == alone[1][name]

"""What a repeated run reuses, and what it must not."""

import functools
import importlib
import json
import subprocess
import sys

import pytest
import xarray as xr

import simstudy as ss
from simstudy.study import libraries
from support import DATA

YULE = ss.Yule(speciation=1, tips=6)
MODULE = """
from pathlib import Path
import reuse_helper

SCALE = 2

class Offset:
    def get(self):
        return 100

def method(tree):
    from reuse_late import late
    with open("calls", "a") as log:
        log.write(".")
    weight = float(Path("weight").read_text())
    return reuse_helper.size(tree) * SCALE * weight + Offset().get() + late()

def figure():
    return "red"
"""
FILES = {
    "reuse_main.py": MODULE,
    "reuse_helper.py": "def size(tree):\n    return tree.n_tips\n",
    "reuse_late.py": "def late():\n    return 1000\n",
    "weight": "1",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the study as a new process would, and returns its result and the method's calls."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run(replicates=4, conditions=YULE, more=(), jobs=1, **keys):
        for name in FILES:
            sys.modules.pop(name.removesuffix(".py"), None)
        (tmp_path / "calls").write_text("")
        methods = [importlib.import_module("reuse_main").method, *more]
        results = ss.run_study(
            conditions, replicates, methods=methods, output="out", jobs=jobs, **keys
        )
        return results, len((tmp_path / "calls").read_text())

    return run


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_only_what_was_added_is_computed(run, tmp_path):
    grid = ss.Grid(YULE, {"tips": [6]})
    first, calls = run(conditions=grid)
    assert calls == 4
    edit(tmp_path / "reuse_main.py", '"red"', '"blue"')
    again, calls = run(conditions=grid)
    assert calls == 0
    xr.testing.assert_identical(again, first)
    assert not (tmp_path / "out" / "earlier").exists()
    assert run(6, grid)[1] == 2
    assert run(6, grid, more=["gamma"])[1] == 0
    assert run(6, ss.Grid(YULE, {"tips": [5, 6]}), more=["gamma"])[1] == 6


@pytest.mark.parametrize(
    ("name", "old", "new", "value"),
    [
        ("reuse_main.py", "* weight", "* weight * 2", 1124),
        ("reuse_main.py", "SCALE = 2", "SCALE = 3", 1118),
        ("reuse_main.py", "return 100", "return 200", 1212),
        ("reuse_helper.py", "n_tips", "n_nodes", 1122),
        ("reuse_late.py", "1000", "2000", 2112),
        ("weight", "1", "10", 1220),
    ],
)
def test_changed_code_or_input_means_new_work(run, tmp_path, name, old, new, value):
    run()
    edit(tmp_path / name, old, new)
    results, calls = run()
    assert calls == 4
    assert (results.value == value).all()
    assert (ss.open_results(tmp_path / "out" / "earlier" / "results-1.nc").value == 1112).all()


def test_a_changed_package_means_new_work(run, monkeypatch):
    run()
    monkeypatch.setitem(libraries.versions(), "source", "another")
    assert run()[1] == 4


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 2}, "seed was 1, and is now 2"),
        ({"replicates": 2}, "replicates was 4"),
        ({"conditions": ss.Yule(speciation=2, tips=6)}, "conditions.speciation was 1"),
    ],
)
def test_a_different_study_cannot_take_the_folder(run, tmp_path, change, named):
    run()
    saved = (tmp_path / "out" / "results.nc").read_bytes()
    with pytest.raises(ss.SimstudyError, match=named):
        run(**change)
    assert (tmp_path / "out" / "results.nc").read_bytes() == saved


def test_a_result_reruns_from_its_file_unless_an_input_changed(run, tmp_path):
    results, _ = run()
    assert list(json.loads(results.attrs["inputs"])) == ["weight"]
    xr.testing.assert_identical(ss.rerun("out/results.nc"), results)
    edit(tmp_path / "weight", "1", "5")
    with pytest.raises(ss.SimstudyError, match="weight, which has changed"):
        ss.rerun("out/results.nc")


def test_a_version_1_result_opens_whole():
    results = ss.open_results(DATA / "results" / "version-1.nc")
    assert results.attrs["format_version"] == 1
    assert json.loads(results.attrs["config"])["seed"] == 7
    assert results.condition.values.tolist() == ["Émile", "star"]
    assert results.tips.values.tolist() == [[3, 3], [4, 5]]
    assert results.value.sel(method_name="colless").values[0].tolist() == [1, 1]
    assert "binary" in results.method_reason.sel(condition="star", method_name="colless").values[0]


def test_a_later_format_and_a_foreign_file_are_refused(tmp_path):
    xr.Dataset(attrs={"format_version": 2}).to_netcdf(tmp_path / "later.nc")
    (tmp_path / "text.nc").write_text("no")
    with pytest.raises(ss.SimstudyError, match="Upgrade"):
        ss.open_results(tmp_path / "later.nc")
    with pytest.raises(ss.SimstudyError, match="cannot be opened"):
        ss.open_results(tmp_path / "text.nc")


HELPERS = {
    "cache": "@functools.cache\ndef helper(x): return x * 10",
    "vectorize": "helper = np.vectorize(lambda x: x * 10)",
    "ufunc": "helper = np.frompyfunc(lambda x: x * 10, 1, 1)",
    "dispatch": (
        "@functools.singledispatch\ndef helper(x): ...\nhelper.register(int, lambda x: x * 10)"
    ),
    "attribute": "def helper(x): return x * helper.k\nhelper.k = 10",
    "by name": "def inner(x): return x * 10\ndef helper(x): return globals()['inner'](x)",
    "subclass": "class A(dict):\n    def f(self, x): return x * 10\nhelper = A().f",
    "factory": "d = collections.defaultdict(lambda: 10)\ndef helper(x): return x * d[x]",
    "late field": (
        "@dataclasses.dataclass\nclass A:\n"
        "    k: int = dataclasses.field(default_factory=lambda: 10)\n"
        "def helper(x): return x * A().k"
    ),
    "frozen": "d = scipy.stats.norm(10)\ndef helper(x): return x * d.mean()",
}


@pytest.mark.parametrize(("helper", "jobs"), [*((name, 1) for name in HELPERS), ("cache", 2)])
def test_an_edit_is_noticed_wherever_the_code_hides(run, tmp_path, helper, jobs):
    imports = "import collections, dataclasses, functools, numpy as np, scipy.stats\n"
    size = "\ndef size(tree): return helper(tree.n_tips)"
    (tmp_path / "reuse_helper.py").write_text(imports + HELPERS[helper] + size)
    assert (run(jobs=jobs)[0].value == 1220).all()
    assert run(jobs=jobs)[1] == 0
    edit(tmp_path / "reuse_helper.py", "10", "20")
    assert (run(jobs=jobs)[0].value == 1340).all()


def test_a_file_reaches_every_method_that_shares_its_cache(here):
    @functools.cache
    def weight():
        return float((here / "weight").read_text())

    def by_another_program(number):
        return number * float(subprocess.check_output(["cat", "other"]))

    methods = {"a": lambda x: x * weight(), "b": lambda x: -x * weight(), "c": by_another_program}
    for changed, expected in (
        (["weight", "other"], [2, -2, 2]),
        (["other"], [2, -2, 3]),
        (["weight"], [4, -4, 3]),
    ):
        for name in changed:
            (here / name).write_text(str(max(expected)))
        results = ss.run_study({"x": [1], "y": [1.0]}, methods=methods, output="out", jobs=1)
        assert results.value.values[:, 0].tolist() == [expected] * 2


def test_a_tree_is_not_replayed_from_a_model_that_has_changed(run, tmp_path):
    (tmp_path / "reuse_late.py").write_text("def draw(rng):\n    return rng.random() * 2\n")
    sys.modules.pop("reuse_late", None)
    module = importlib.import_module("reuse_late")
    results = ss.run_study(module.draw, 3, measures=[float])
    assert ss.replicate_tree(results, 2) == results["float"][2]
    edit(tmp_path / "reuse_late.py", "2", "20")
    importlib.reload(module)
    with pytest.raises(ss.SimstudyError, match="have changed"):
        ss.replicate_tree(results, 2)


def test_an_interrupted_extension_opens_as_unfinished(here):
    def stops(tree):
        if (here / "stop").exists():
            raise KeyboardInterrupt
        return 1

    ss.run_study(YULE, 2, methods=[stops], output="out", jobs=1)
    (here / "stop").touch()
    with pytest.raises(KeyboardInterrupt):
        ss.run_study(YULE, 5, methods=[stops], output="out", jobs=1)
    partial = ss.open_results("out")
    assert (partial.attrs["finished"], partial.value.count(), partial.value.size) == (0, 2, 5)
    assert ss.open_results("out/results.nc").attrs["finished"] == 1

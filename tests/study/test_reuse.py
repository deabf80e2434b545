"""What a repeated run reuses, and what it must not."""

import importlib
import json
import sys

import pytest
import xarray as xr

import simstudy as ss
from simstudy.study import fingerprints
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
    monkeypatch.setitem(fingerprints.versions(), "source", "another")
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

import pytest

from simstudy.compare import CLASSIFIERS, CLUSTERINGS, DISTANCES
from support import ROOT

ROWS = {
    **{
        name: (each.definition, ", ".join(need.label for need in each.requires))
        for name, each in DISTANCES.items()
    },
    **{name: (each.definition, each.criterion) for name, each in CLUSTERINGS.items()},
    **{name: (each.definition,) for name, each in CLASSIFIERS.items()},
}


@pytest.mark.parametrize("name", ROWS)
def test_the_manual_has_each_declaration(name):
    row = f"| `{name}` | {' | '.join(ROWS[name])} |"
    assert row in (ROOT / "docs" / "comparing.md").read_text("utf-8").splitlines()

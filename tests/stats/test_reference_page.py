"""The manual's tables follow the declarations."""

from simstudy.stats import STATISTICS
from simstudy.stats.reference import refreshed
from support import ROOT


def test_the_page_is_current():
    page = (ROOT / "docs" / "statistics.md").read_text("utf-8")
    assert page == refreshed(page), "Run: python -m simstudy.stats.reference docs/statistics.md"


def test_each_statistic_has_a_definition_and_a_label_of_its_own():
    assert all(statistic.definition.endswith(".") for statistic in STATISTICS.values())
    assert len({statistic.long_name for statistic in STATISTICS.values()}) == len(STATISTICS)

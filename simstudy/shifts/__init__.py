"""Find shifts in diversification within a tree: the eigengap, MEDUSA and BAMM."""

from simstudy.shifts.detectors import DETECTORS, UnreliableResultWarning, detect_shifts
from simstudy.shifts.result import Shifts

__all__ = ["DETECTORS", "Shifts", "UnreliableResultWarning", "detect_shifts"]

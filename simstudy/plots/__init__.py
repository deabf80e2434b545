"""The shared figure style, and plots that studies reuse."""

from simstudy.plots.style import figure_style, panels

__all__ = ["figure_style", "panels"]

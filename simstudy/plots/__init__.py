"""The shared figure style, and plots that studies reuse."""

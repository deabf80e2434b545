"""What every layer shares: errors, limits, seeds, compilation, threads and progress."""

"""Callboard beside its peers, as ratios in one run. See docs/performance.md for the method."""

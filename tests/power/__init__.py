"""Power cuts: all that was not synced is discarded, and the rest is audited."""

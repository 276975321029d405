"""Named limits, which all sessions share, on how many jobs run at once and how often they start."""

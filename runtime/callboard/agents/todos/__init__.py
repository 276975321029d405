"""A lineage's own checklist, and its pins. Both reach the model through the context card."""

"""One objective for a lineage, which keeps its loop going until it is met."""

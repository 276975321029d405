"""A durable, ordered mailbox for each lineage."""

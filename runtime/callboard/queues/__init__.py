"""Jobs on the workers of a Temporal task queue. The local journal stays their record."""

"""Sessions, the lineages that own their work, and the runs that open them."""

DEFAULT_SESSION = "default"

"""Usage limits. A vendor counts them by account, so one that is met holds for every session."""

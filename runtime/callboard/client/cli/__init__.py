"""Commands that serve a store, or look after it."""

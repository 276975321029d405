"""What the page shows of sessions and runs, which gathers what other features have in them."""

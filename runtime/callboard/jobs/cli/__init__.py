"""Commands that start jobs, look at them and stop them."""

"""Function jobs: the owner records them and grants slots, and their caller runs them."""

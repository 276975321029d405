"""Tools for models. Each built-in one is a view of the operation registry."""

"""The model loop, its tools and its models. All of it runs in the process that has the key."""

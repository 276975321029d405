"""Commands that run an agent, or speak to sessions and teams."""

"""GitLearnOS repositories: what a learner has due, and records written back as one commit."""

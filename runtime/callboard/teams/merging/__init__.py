"""A team's integration branch, and the worktrees that feed it. All of this blocks on Git.

1. Git writes only in the team's own worktrees, and moves only branches named `TEAM/...`.
2. The integration branch moves in one compare-and-swap, to a commit that has passed its checks.
3. Each step can be taken again after a kill, and a ticket that is merged already merges as nothing.
4. No work is discarded. What is in the way is committed, and kept on a branch.
"""

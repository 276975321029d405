"""The owner's side of an agent: its transcript, what wakes it, its subagents and its budget.

No model is called here. The loop is in `callboard.agents`, in the process that has the key.
"""

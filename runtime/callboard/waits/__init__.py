"""Durable waits over leaves. Other features add their kinds of leaf, unknown to this one."""

"""Watches how full a context is, and compacts it or moves the lineage to a fresh session.

Work belongs to the lineage, so a handoff moves nothing: it is one commit that changes the head.
No model is called here. Whoever has one writes the narrative, and passes it in.
"""

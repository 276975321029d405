"""Models behind one small protocol, in `model.py`."""

"""Copies of a store, made from its files whether or not it has an owner."""

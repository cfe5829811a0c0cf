"""Helpers for the tests. Every module but `embedding` serves any operator family."""

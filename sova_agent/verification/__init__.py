"""Checks a draft against the principles that govern it, before it is sent or run."""

"""Scorers: each gives an independent score to every candidate principle."""

"""Solvers: how each method produces an output for a sample."""

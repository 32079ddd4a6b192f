"""Graders: how an output is scored, and which metrics it counts towards."""

"""Renders results as terminal tables and as one HTML page."""

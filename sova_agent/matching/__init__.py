"""Finds the principles that apply to a conversation."""

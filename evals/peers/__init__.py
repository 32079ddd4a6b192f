"""Compares SoVA with other frameworks on the `policy` cases. It is not in the wheel."""

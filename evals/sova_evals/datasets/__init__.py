"""Data sets: the cases of each suite, and the packs that they are run under."""

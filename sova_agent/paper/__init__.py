"""The method of arXiv 2605.14034: community scoring, ranked and cued values, listed options."""

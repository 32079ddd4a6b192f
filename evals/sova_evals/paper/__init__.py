"""What only repeats the experiments of arXiv 2605.14034: suites, baselines and ratings."""

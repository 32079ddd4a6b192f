"""The steps of the extraction graph, one module for each."""

"""Nearest neighbours among dense and among sparse vectors, and CSLS."""

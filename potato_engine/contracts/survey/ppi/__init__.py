"""Intervals for the share of each label, or the mean rating, that people would give over the pool."""

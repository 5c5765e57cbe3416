"""Detecting, fitting and judging steps in acceleration seen through a seismometer."""

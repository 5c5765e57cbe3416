"""Labelling time windows at several scales."""

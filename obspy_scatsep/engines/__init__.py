"""Numerical methods on arrays and tensors. Nothing here knows ObsPy or InSight."""

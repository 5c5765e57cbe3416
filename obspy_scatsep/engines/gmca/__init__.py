"""Sparse source separation with learned spectra (Carloni Gertosio and Bobin), on plain arrays."""

from .iae import IAE
from .solver import Separation, gmca, sgmca
from .starlet import starlet

__all__ = ["IAE", "Separation", "gmca", "sgmca", "starlet"]

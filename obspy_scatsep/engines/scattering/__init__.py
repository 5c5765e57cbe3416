"""Wavelet scattering covariances, and the separation and synthesis built on them (Siahkoohi et al.)."""

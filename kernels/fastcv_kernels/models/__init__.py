"""Kernels that fit models and predict held-out rows."""

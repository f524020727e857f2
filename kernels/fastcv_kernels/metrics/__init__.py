"""Kernels that turn predictions into scores."""

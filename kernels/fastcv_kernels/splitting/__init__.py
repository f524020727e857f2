"""Kernels that encode labels, shuffle rows and assign them to folds."""

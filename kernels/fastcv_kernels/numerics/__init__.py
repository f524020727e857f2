"""Linear algebra, sums and vector instructions that the other kernels share."""

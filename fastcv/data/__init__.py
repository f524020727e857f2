"""Convert users' labels, targets and folds to arrays that the kernels can read."""

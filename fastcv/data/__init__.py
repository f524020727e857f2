"""Users' labels, targets and folds, read into arrays that kernels can take."""

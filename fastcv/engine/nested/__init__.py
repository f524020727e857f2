"""A solver for a grid or random search, which chooses its candidate again in every fit."""

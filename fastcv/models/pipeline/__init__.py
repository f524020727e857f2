"""A pipeline's preprocessing steps, as stages that give the model a table for each fit."""

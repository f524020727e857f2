"""Solvers that stand in for estimators and pipelines. `registry.py` lists the models."""

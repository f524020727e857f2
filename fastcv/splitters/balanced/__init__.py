"""Splitters that assign whole groups at random, while balancing fold sizes and classes."""

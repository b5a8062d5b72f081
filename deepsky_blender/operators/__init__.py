"""Operators, with one module for each feature."""

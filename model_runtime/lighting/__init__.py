"""Representations of outdoor lighting, independent of the networks that predict it."""

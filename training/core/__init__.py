"""Configuration, caching and device selection for training and evaluation."""

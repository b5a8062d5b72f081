"""Training and evaluation of the networks. This package is not shipped."""

"""Evaluations on the validation panoramas, which write the tables and figures of the docs."""

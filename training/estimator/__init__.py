"""Training, validation and export of the estimator."""

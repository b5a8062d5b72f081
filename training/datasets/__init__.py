"""The estimator's training frames: their labels, sources and augmentation."""

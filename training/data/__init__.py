"""Sources of training data: panoramas, skies and the camera simulator."""

"""Access to the plate and its camera."""

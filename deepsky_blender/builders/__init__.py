"""Construction of the world, sun lamp, shadow catchers and compositor."""

"""The plate's geometry: depth that agrees with the camera and the ground, and the proxy mesh."""

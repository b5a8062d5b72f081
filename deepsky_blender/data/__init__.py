"""The add-on's properties, the state that a scene stores, and the in-memory state."""

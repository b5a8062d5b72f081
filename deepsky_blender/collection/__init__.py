"""Photo collections: the photo list, farm scenes and batch rendering."""

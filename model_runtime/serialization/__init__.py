"""Conversion of estimates to stored bytes and exported files."""

"""Lighting estimation from several views: clips and photo collections."""

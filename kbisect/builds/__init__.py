"""A commit or release in; an importable, cached package out."""

"""Refs, ancestry, diffs and what each commit changed."""

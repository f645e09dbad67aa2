"""Answers about the probe's models: where two versions part, and the way out of the rewrite."""

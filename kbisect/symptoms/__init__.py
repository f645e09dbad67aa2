"""Pure judging: an observation in, a verdict out."""

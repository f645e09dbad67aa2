"""A build and a probe in; an observation out."""

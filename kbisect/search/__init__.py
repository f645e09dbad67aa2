"""The pure search: candidates, a prior and verdicts in, the next step out."""

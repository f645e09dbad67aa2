"""Each part yields the rows of one table in docs/performance.md."""

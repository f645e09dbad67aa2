"""Around the probe: its processes, its output, and the warm server."""

"""Reads what earlier releases stored as if today's had. Nothing else knows the older formats."""

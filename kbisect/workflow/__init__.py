"""The loop: ends, search, confirm, explain. It emits events and never prints."""

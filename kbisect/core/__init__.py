"""What is done, in order. It holds no state, emits events and never prints."""

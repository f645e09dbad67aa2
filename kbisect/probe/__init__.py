"""What the user gave to run, read once into one value: `Probe`."""

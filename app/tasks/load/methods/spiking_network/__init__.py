"""The published load-curve method: a spiking network with a genetic architecture search."""

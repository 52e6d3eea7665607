"""What the storm tasks share: cells, areas, bulletins and live counts, and their importers."""

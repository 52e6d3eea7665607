"""Field inspections of transformer areas, and the hit rate of the inspection list."""

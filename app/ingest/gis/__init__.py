"""Vector files from a GIS: GeoJSON, zipped shapefiles and GeoPackages."""

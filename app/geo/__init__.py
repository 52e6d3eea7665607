"""Geospatial utilities: the coastline, cell footprints, polygons and spatial interpolation.

Longitudes (`lon`) and latitudes (`lat`) are in degrees, as 1-D arrays of equal length.
"""

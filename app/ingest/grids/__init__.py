"""Gridded weather: GRIB2 and NetCDF files, sampled at a set of points."""

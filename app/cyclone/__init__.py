"""Tropical cyclones: parsers for agency tracks, and a parametric wind field model.

A *fix* is a cyclone's position and intensity at one time, as an agency reports it. A *step* is one
half-hourly state of a track, interpolated from the fixes. Bearings are clockwise from north.
"""

"""The code that the time series tasks (load, peak and wind) share."""

"""Crew plans: where to put repair crews, and how many a target time takes."""

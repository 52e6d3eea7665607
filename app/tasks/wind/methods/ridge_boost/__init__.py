"""The default wind method: ridge regressions by lead, blended with boosted trees."""

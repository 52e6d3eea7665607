"""The default load method: pooled ridge regressions, corrected by gradient-boosted trees."""

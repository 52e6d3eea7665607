"""Code that all forecasting methods share: the estimator interface, explanations and storage."""

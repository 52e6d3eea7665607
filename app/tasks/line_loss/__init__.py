"""The `loss` task: expected line loss and anomaly detection for transformer areas."""

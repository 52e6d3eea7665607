"""The forecast tasks, one package each."""

"""Application services: import, train, backtest, predict, explain and export, for any task."""

"""Training runs: options, the runner and the methods that it drives."""

"""The yardstick: fixed tasks on four base models, scored by judges that no method uses."""

"""The yardstick: fixed tasks on two base models, scored by networks that no method uses."""

"""The fast method. With the synthesis frozen, tuning can only choose which w to sample, so it
chooses in W: match a bank of samples, learn the match from w, and fit the mapping to the best."""

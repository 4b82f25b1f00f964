import numpy as np


def lower_median(lengths):
    return np.percentile(lengths, 50, interpolation="lower")

// clamp(leaky_relu(value) * gain)
#pragma once
#include "common.cuh"

// `gain` above zero and `low_gain` below it.
struct Activation { double gain, low_gain, clamp; };

INLINE Lanes steepness(const Activation& act, const Lanes& value) {
    return if_above(value, splat(0), splat(act.gain), splat(act.low_gain));
}

INLINE Lanes activated(const Activation& act, Lanes value) {
    const Lanes high = splat(act.clamp), low = splat(-act.clamp);
    value = value * steepness(act, value);
    value = if_above(value, high, high, value);
    return if_above(low, value, low, value);
}

import warnings


def _should_use_custom_op(input):
    warnings.warn("conv2d_gradfix wants an older torch", stacklevel=1)
    return False

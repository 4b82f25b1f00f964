_decorators = set()


def persistent_class(cls):
    _decorators.add(cls)
    return cls

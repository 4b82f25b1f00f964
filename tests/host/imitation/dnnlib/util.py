import pydoc


class EasyDict(dict):
    __setattr__ = dict.__setitem__

    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]


def construct_class_by_name(*args, class_name, **kwargs):
    return pydoc.locate(class_name)(*args, **kwargs)

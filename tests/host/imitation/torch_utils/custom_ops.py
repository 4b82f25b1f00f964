import importlib

import torch.utils.cpp_extension


def get_plugin(name):
    torch.utils.cpp_extension.load(name=name, sources=[])
    return importlib.import_module(name)

"""Pickles records under the host's names, without importing the host."""

import pickle
from typing import Any, BinaryIO

from torch_utils_ext.pickles.records import (
    EASY_DICT_GLOBAL,
    PERSISTENCE_VERSION,
    RECORD_GLOBAL,
    EasyDict,
    Record,
)

# The newest that Python 3.7, the host's own, reads.
_PROTOCOL = 4
_HOST_NAMES = {Record: RECORD_GLOBAL, EasyDict: EASY_DICT_GLOBAL}


class _Pickler(pickle._Pickler):
    """The C pickler insists on importing every global that it names; the Python one can be told."""

    write: Any

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, EasyDict):
            return EasyDict, (), None, None, iter(obj.items())
        if not isinstance(obj, Record):
            return NotImplemented
        meta = {"type": "class", "version": PERSISTENCE_VERSION, "module_src": obj.source}
        return Record, ({**meta, "class_name": obj.class_name, "state": obj.state},)

    def memoize(self, obj: Any) -> None:
        # A storage is pickled as a call on its bytes. The memo would keep a copy of every weight.
        match obj:
            case bytes() | tuple([bytes()]):
                pass
            case _:
                super().memoize(obj)  # type: ignore[misc]

    def save_global(self, obj: Any, name: str | None = None) -> None:
        if obj in _HOST_NAMES:
            self.write(pickle.GLOBAL + "{}\n{}\n".format(*_HOST_NAMES[obj]).encode())
        else:
            super().save_global(obj, name)  # type: ignore[misc]


def dump(contents: Any, file: BinaryIO) -> None:
    _Pickler(file, _PROTOCOL).dump(contents)

"""A bank that can be searched while it is still being built."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import NamedTuple

from sketch_plugin.matching.bank import Bank, Samples
from sketch_plugin.matching.protocol import Matcher
from sketch_plugin.progress import checked_by
from torch_utils_ext.networks import Generator

logger = logging.getLogger(__name__)

# Its matcher learns from a few dozen samples, in seconds.
_FIRST_SIZE = 512


class Searchable(NamedTuple):
    matcher: Matcher
    samples: Samples


class GrowingBank:
    """It ends as the very bank that training uses, so each finds the other's in the cache."""

    def __init__(self, generator: Generator, matcher: Callable[[], Matcher], size: int) -> None:
        self.generator, self._matcher, self.size = generator, matcher, size
        self.so_far: Searchable | None = None
        self.error: str | None = None
        self.ended = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._grow, name="bank")

    @property
    def ready(self) -> int:
        return 0 if self.so_far is None else len(self.so_far.samples.w)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._thread.join()

    def _stop_if_asked(self) -> None:
        if self._stopping:
            raise CancelledError

    def _grow(self) -> None:
        try:
            with checked_by(self._stop_if_asked):
                for size in sorted({min(_FIRST_SIZE, self.size), self.size}):
                    bank = Bank(self.generator, self._matcher(), size)
                    self.so_far = Searchable(bank.matcher, bank.samples())
            self.size = bank.size
        except CancelledError:
            pass
        except Exception as error:  # Else the page would wait for ever.
            logger.exception("The bank could not be built.")
            self.error = f"The model's samples could not be made: {error}"
        finally:
            self.ended.set()

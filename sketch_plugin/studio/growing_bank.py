"""A bank that can be searched while it is still being built."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import NamedTuple

from sketch_plugin.matching.bank import Bank, Samples
from sketch_plugin.matching.protocol import Matcher
from sketch_plugin.progress import checked_by
from torch_utils_ext.networks import Generator

logger = logging.getLogger(__name__)

# Its matcher learns from a few dozen samples, in seconds.
_FIRST_SIZE = 512
_GROWTH = 4


class Searchable(NamedTuple):
    bank: Bank
    samples: Samples


def _cancel() -> None:
    raise CancelledError


class GrowingBank:
    """It ends as the very bank that training uses, so each finds the other's in the cache."""

    def __init__(self, generator: Generator, matcher: Callable[[], Matcher], size: int) -> None:
        self.generator, self._matcher, self.size = generator, matcher, size
        self.so_far: Searchable | None = None
        self.studying = True
        """Until the final bank's matcher has learnt the model."""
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

    def _recalled(self) -> Bank | None:
        """The final bank, if the cache has its study: only learning offers a chance to stop."""
        with suppress(CancelledError), checked_by(_cancel):
            return Bank(self.generator, self._matcher(), self.size)
        return None

    def _learnt(self) -> Bank:
        if self.size > _FIRST_SIZE:
            first = Bank(self.generator, self._matcher(), _FIRST_SIZE)
            self.so_far = Searchable(first, first.samples())
        return Bank(self.generator, self._matcher(), self.size)

    def _grow(self) -> None:
        try:
            with checked_by(self._stop_if_asked):
                bank = self._recalled() or self._learnt()
                self.size, self.studying = bank.size, False
                while self.ready < bank.size:
                    count = min(max(_GROWTH * self.ready, _FIRST_SIZE), bank.size)
                    self.so_far = Searchable(bank, bank.samples(count))
        except CancelledError:
            pass
        except Exception as error:  # Else the page would wait for ever.
            logger.exception("The bank could not be built.")
            self.error = f"The model's samples could not be made: {error}"
        finally:
            self.ended.set()

"""Makes Ctrl-C reliable. Some libraries lose it, and others must not be stopped in the middle of a call."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from nepcli.errors import Stopped

Handler = Callable[[int, FrameType | None], object]


class RepeatingStop(Stopped):
    """A signal's exception, which sends the signal again if it is thrown away.

    Python drops an exception that is raised in a destructor, and JAX drops some too. The command would run on.
    """

    def __init__(self, number: int, handler: Handler) -> None:
        super().__init__(number)
        self._handler = handler
        self.answered = False

    def __del__(self) -> None:
        if not self.answered:
            if threading.current_thread() is threading.main_thread():
                signal.signal(self.signal, self._handler)
            threading.Timer(0.1, os.kill, (os.getpid(), self.signal)).start()


class CtrlC:
    """Lets Ctrl-C take effect only where the work can safely stop. A second one takes effect at once."""

    def __init__(self) -> None:
        self.survived = False
        self._waiting = False

    @contextmanager
    def postponed(self, survives: Callable[[], bool]) -> Iterator[None]:
        """Delay Ctrl-C until `check` is called or the block ends.

        If `survives` returns True, Ctrl-C ends only the block, and the program goes on.
        """
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            yield  # Python runs signal handlers on the main thread alone
            return

        def wait(number: int, frame: FrameType | None) -> None:
            signal.signal(number, handler)
            self._waiting = True

        try:
            signal.signal(signal.SIGINT, wait)
            try:
                yield
            finally:
                if signal.getsignal(signal.SIGINT) is wait:
                    signal.signal(signal.SIGINT, handler)
                self.check()
        except (Stopped, KeyboardInterrupt) as stop:
            if (isinstance(stop, Stopped) and stop.signal != signal.SIGINT) or not survives():
                raise
            if isinstance(stop, RepeatingStop):
                stop.answered = True
            self.survived = True

    def check(self) -> None:
        if self._waiting:
            self._waiting = False
            signal.raise_signal(signal.SIGINT)

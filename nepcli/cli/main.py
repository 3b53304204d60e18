"""Where `nep` starts. This imports almost nothing, so that even an early Ctrl-C prints no traceback."""

import os
import signal
import sys


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.getfilesystemencoding() != "utf-8":
        # Arguments such as a label must match the data, which is UTF-8 in every locale. Python chooses
        # the encoding of its arguments when it starts, so it has to start again.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    from nepcli.cli.process import run

    run()

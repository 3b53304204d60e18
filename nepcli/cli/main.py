"""Where `nep` starts. This imports almost nothing, so that even an early Ctrl-C meets no traceback."""

import os
import signal
import sys


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.getfilesystemencoding() != "utf-8":
        # Arguments are looked for in the data, which is UTF-8 whatever the locale. Python settles this as it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    from nepcli.cli.process import run

    run()

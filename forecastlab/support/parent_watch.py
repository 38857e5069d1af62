"""End a worker when its sweep ends. This imports little, so that it takes effect as soon as the worker starts."""

import os
import signal
import threading
import time

from forecastlab.support.garbage import search_less_often


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, which stops its workers, and end when the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    search_less_often()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

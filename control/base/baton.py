"""Has short pieces of work in this process run one after another.

Python runs one thread at a time, and hands over at each row that SQLite returns. Waking another
core costs more than the row, so sixteen busy threads get half as much done as one. The baton only
saves time and guards nothing: whoever has waited too long goes on without it.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

TURN_SECONDS = 0.005  # of each who is ahead

_changing = threading.Lock()
_queue = deque[threading.Lock]()  # the first has the baton


class _Thread(threading.local):
    place: "threading.Lock | None" = None


_thread = _Thread()


@contextmanager
def held() -> Iterator[None]:
    pass_on()
    mine = _thread.place = threading.Lock()
    mine.acquire()
    try:
        with _changing:
            ahead = len(_queue)
            _queue.append(mine)
        if ahead and not mine.acquire(timeout=ahead * TURN_SECONDS):
            with _changing:
                while mine in _queue and _queue[0] is not mine:
                    _queue.popleft()
        yield
    finally:
        pass_on()


def pass_on() -> None:
    """Before a wait. The rest of the block does without."""
    if (mine := _thread.place) is None:
        return
    _thread.place = None
    with _changing:
        if _queue and _queue[0] is mine:
            _queue.popleft()
            if _queue:
                _queue[0].release()
        elif mine in _queue:
            _queue.remove(mine)

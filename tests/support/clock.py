"""An installation whose rate limits, alert windows and key caches follow a clock moved by hand."""

from contextlib import contextmanager

from control.app.bootstrap import open_warden
from control.app.local import Local
from control.base.logs import configure_logging
from control.core.settings.config import Config, Settings
from tests.support.world import World


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


@contextmanager
def clocked_world(folder, **settings):
    configure_logging()
    clock = Clock()
    config = Config(settings=Settings(**settings), base=folder, data_dir=folder / "data")
    with open_warden(config, create=True) as warden:
        world = World(Local(warden, clock))
        world.clock = clock
        yield world

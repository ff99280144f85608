from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from control.base.errors import SetupError
from control.core.settings.tracing import TracingSettings

if TYPE_CHECKING:
    from control.app.tracing.spans import Spans


@contextmanager
def exporting(settings: TracingSettings | None) -> Iterator["Spans | None"]:
    """What still waits is sent when the block ends."""
    if settings is None:
        yield None
        return
    try:
        from control.app.tracing.spans import Spans
    except ImportError:
        raise SetupError("tracing: needs the extra. Install memwarden[otel].") from None
    with closing(Spans(settings)) as spans:
        yield spans

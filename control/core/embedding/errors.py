from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from control.base import baton, outside
from control.base.errors import SetupError


class ModelUnavailable(Exception):  # noqa: N818
    """A model gave no usable answer. The message quotes neither the texts nor the answer."""


@contextmanager
def failures_of(role: str) -> Iterator[None]:
    """Turn any failure into ModelUnavailable, dropping the original, which may quote a text."""
    outside.expect_no_lock(role)  # a local model is slow too
    baton.pass_on()
    try:
        yield
    except ModelUnavailable:
        raise
    except SetupError as error:
        raise ModelUnavailable(str(error)) from None
    except httpx.HTTPStatusError as error:
        raise ModelUnavailable(f"The {role} answered HTTP {error.response.status_code}.") from None
    except outside.Paused:
        raise ModelUnavailable(f"The {role} did not answer a moment ago.") from None
    except (httpx.TransportError, TimeoutError) as error:
        raise ModelUnavailable(f"The {role} did not answer ({type(error).__name__}).") from None
    except Exception as error:
        raise ModelUnavailable(
            f"The {role} gave no usable answer ({type(error).__name__})."
        ) from None

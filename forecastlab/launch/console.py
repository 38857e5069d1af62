"""What every entry shares: plain log lines, and a user's mistake in two lines."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from forecastlab.errors import UserError


@contextmanager
def console() -> Iterator[None]:
    logger, handler = logging.getLogger("forecastlab"), logging.StreamHandler(sys.stdout)
    handler.setLevel(logging.INFO)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    except UserError as error:
        sys.exit(f"Error: {error}")
    finally:
        logger.removeHandler(handler)

"""Values on their way to Hydra and back."""

import io
from contextlib import redirect_stderr

from hydra.core.utils import JobReturn, JobStatus


def literal(text: str) -> str:
    """Text in which OmegaConf will see no reference."""
    return text.replace("${", r"\${")


def error_of(returned: JobReturn) -> Exception | None:
    if returned.status == JobStatus.FAILED:
        try:
            with redirect_stderr(io.StringIO()):  # it prints a line, and then raises the error
                _ = returned.return_value
        except Exception as error:
            return error
    return None

"""Files from the Hugging Face hub. A cached file costs no network call."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from task2vec.errors import Task2VecError

log = logging.getLogger(__name__)

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")

_SECONDS_TO_ANSWER = 15
_SECONDS_TO_REMEMBER_SILENCE = 120
_ANNOUNCED_BYTES = 1_000_000

_silent_until = 0.0


def fetch(repository: str, *filenames: str) -> Path:
    """Return the first of ``filenames`` that the repository has, downloading it if need be."""
    with _plain_errors(repository):
        if cached := _cached(repository, filenames):
            return cached
        from huggingface_hub import hf_hub_download

        filename, size = _offered(repository, filenames)
        if size >= _ANNOUNCED_BYTES:
            log.info("Downloading %s (%.0f MB).", repository, size / 1e6)
        return Path(hf_hub_download(repository, filename))


def missing_bytes(repository: str, *filenames: str) -> int:
    """Return how much ``fetch`` would download."""
    with _plain_errors(repository):
        return 0 if _cached(repository, filenames) else _offered(repository, filenames)[1]


def _cached(repository: str, filenames: Sequence[str]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = (try_to_load_from_cache(repository, filename) for filename in filenames)
    return next((Path(path) for path in found if isinstance(path, str)), None)


def _offered(repository: str, filenames: Sequence[str]) -> tuple[str, int]:
    """Unlike a download, these requests are not retried, so with no network they fail at once."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    for filename in filenames:
        with suppress(errors.RemoteEntryNotFoundError), _waiting_once():
            url = hf_hub_url(repository, filename)
            return filename, get_hf_file_metadata(url, timeout=_SECONDS_TO_ANSWER).size or 0
    raise Task2VecError(
        f"The hub's {repository} has no {' or '.join(filenames)}. Choose an image model that has."
    )


@contextmanager
def _waiting_once() -> Iterator[None]:
    """Behind a firewall that drops packets, each model of a shortlist would wait in turn."""
    global _silent_until
    if (start := time.monotonic()) < _silent_until:
        raise TimeoutError("timed out a moment ago")
    try:
        yield
    except Exception as error:
        answered = getattr(error, "response", None) is not None
        if not answered and time.monotonic() - start >= _SECONDS_TO_ANSWER:
            _silent_until = time.monotonic() + _SECONDS_TO_REMEMBER_SILENCE
        raise


@contextmanager
def _plain_errors(repository: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except Task2VecError:
        raise
    except Exception as error:  # The hub's HTTP library, and so its errors, vary by release.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise Task2VecError(
                f"{repository} is neither a file nor a model that the hub will give you. Check "
                "the spelling; for a private model, run `hf auth login`."
            ) from error
        reason = f"status {status}" if status else " ".join(str(error).split()) or "no answer"
        if isinstance(error, errors.OfflineModeIsEnabled):
            reason = "HF_HUB_OFFLINE is set"
        raise Task2VecError(
            f"Cannot download {repository} ({reason}). Connect to the network once, or give the "
            "path of a weights file."
        ) from error

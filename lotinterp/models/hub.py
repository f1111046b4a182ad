"""The Hugging Face hub, and its cache where the hub cannot be reached."""

import time
from functools import cache
from pathlib import Path

from lotinterp.errors import InputError, first_line

_RECHECK_SECONDS = 300


def only_cached(name: str) -> bool:
    """Whether this is a model of the hub that must come from the cache.

    Unless they are told so, transformers and sentence-transformers retry for half a minute for each optional file
    that a model does not have, and wait without limit on a network that drops packets.
    """
    return not Path(name).is_dir() and bool(_outage(name))


def snapshot(name: str, revision: str | None, files: list[str]) -> Path:
    """The cache's folder for a commit of a model, which is named after that commit and holds at least these files."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils import disable_progress_bars

    outage = _outage(name)
    try:
        with disable_progress_bars():
            return Path(snapshot_download(name, revision=revision, allow_patterns=files, local_files_only=bool(outage)))
    except (OSError, ValueError, HfHubHTTPError) as error:
        if outage:
            at, flag = (f" at {revision}", f" --revision {revision}") if revision else ("", "")
            raise InputError(
                f"Cannot find the model {name!r}{at}: it is neither a folder nor in the cache, and the Hugging Face "
                f"hub cannot be reached ({outage}). With a connection, run: hf download {name}{flag}"
            ) from error
        raise InputError(
            f"Cannot find the model {name!r}: it is not a folder, and the Hugging Face hub did not serve it "
            f"({first_line(error)}). Check the name; a gated model needs `hf auth login`."
        ) from error


def _outage(name: str) -> str:
    """Why the hub cannot be asked about a model, or "" if it can."""
    return _ask(name, time.monotonic() // _RECHECK_SECONDS)


@cache
def _ask(name: str, _period: float) -> str:
    from huggingface_hub import constants, model_info
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
    from huggingface_hub.utils import httpx

    try:
        model_info(name, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except OfflineModeIsEnabled:
        return "HF_HUB_OFFLINE is set"
    except httpx.TransportError as error:
        return first_line(error)
    except HfHubHTTPError as error:
        return first_line(error) if error.response.is_server_error else ""
    except HFValidationError:
        return ""
    return ""

"""Files of pretrained models, from a folder or the model hub, without long waits for the hub."""

import time
from pathlib import Path

from seesaw.errors import first_line

# A failure is remembered for this many times as long as it took, so waiting costs a run little.
_MEMORY_OF_A_WAIT = 30
_failures: dict[str, tuple[str, float]] = {}  # for each hub, the reason and when to try again


def hub_failure(repository: str) -> str | None:
    """Return why the hub does not answer, or None if it does.

    The hub's client retries each file for half a minute, so this asks once beforehand.
    """
    import huggingface_hub as hub
    from huggingface_hub import constants

    endpoint, url = constants.ENDPOINT, hub.hf_hub_url(repository, "config.json")
    reason, until = _failures.get(endpoint, (None, 0))
    if (started := time.monotonic()) < until:
        return reason
    try:
        hub.get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # their classes depend on the client's choice of HTTP library
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status and status < 500 and status != 429:
            return None  # the hub answered, and loading the model will say what is wrong
        reason, now = first_line(error).rstrip("."), time.monotonic()
        _failures[endpoint] = reason, now + _MEMORY_OF_A_WAIT * (now - started)
        return reason
    return None


class ModelFiles:
    """A model's files in a folder or on the hub. If the hub is down, earlier downloads are used."""

    def __init__(self, source: str) -> None:
        self.source, self._is_folder = source, Path(source).is_dir()
        self.failure = None if self._is_folder else hub_failure(source)

    def get(self, name: str) -> Path | None:
        """Return the file's path, after downloading it if need be, or None if it can't be had."""
        import huggingface_hub as hub
        from huggingface_hub import errors

        if self._is_folder:
            return path if (path := Path(self.source, name)).is_file() else None
        if self.failure:
            found = hub.try_to_load_from_cache(self.source, name)
            return Path(found) if isinstance(found, str) else None
        try:
            return Path(hub.hf_hub_download(self.source, name))
        except errors.LocalEntryNotFoundError:
            raise  # the connection failed, which does not mean that there is no such file
        except errors.EntryNotFoundError:
            return None

    def is_unknown(self, name: str) -> bool:
        """Return whether the hub is down and has never said if this file exists."""
        import huggingface_hub as hub

        return bool(self.failure) and hub.try_to_load_from_cache(self.source, name) is None

    def require_downloaded(self, *choices: str) -> None:
        """Raise an error at once if the hub is down and none of these files is on the disk."""
        if self.failure and not any(map(self.get, choices)):
            raise ConnectionError(
                f"the model hub cannot be reached ({self.failure}), and it was not downloaded "
                "before"
            )

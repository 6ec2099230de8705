"""The addresses of database servers, which are shown and stored without their passwords."""

import re
from typing import Any

_URL = re.compile(r"(?i)(?<![\w+])(?:postgres(?:ql)?|mysql|mariadb)(?:\+\w+)?://")
# Up to the last @, so that a password with an @ or a slash in it goes whole.
_PASSWORD = re.compile(r"(?s)(://[^:/?]*):.*@")
_SECRET_OPTION = re.compile(r"(?is)([?&])\w*(?:password|passwd|pwd)\w*=[^&]*")


def is_server(source: Any) -> bool:
    """Return whether this is the URL of a server, or an engine of SQLAlchemy's."""
    if isinstance(source, str):
        return bool(_URL.match(source))
    return type(source).__module__.startswith("sqlalchemy.engine")


def without_password(text: str) -> str:
    """Return a URL without its password, and any other text as it is."""
    if not _URL.search(text):
        return text
    text = _PASSWORD.sub(r"\1@", _SECRET_OPTION.sub(r"\1", text))
    return re.sub(r"([?&])&+", r"\1", text).rstrip("?&")

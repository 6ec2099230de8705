"""Notes as Python's warnings, for results that are a bare table or matrix with no notes."""

import warnings

from seesaw.notes import Note
from seesaw.runtime import Progress


class AsWarnings(Progress):
    def note(self, text: str) -> None:
        if isinstance(text, Note) and text.is_warning:
            warnings.warn(str(text.message), stacklevel=2)

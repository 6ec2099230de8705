"""A program written against any release keeps working."""

import json

import pytest
import surface


@pytest.mark.parametrize("release", sorted(surface.FOLDER.glob("*.json")), ids=lambda p: p.stem)
def test_the_public_surface_of_a_release_is_whole(release):
    assert surface.breaks(json.loads(release.read_text()), surface.surface()) == []


@pytest.mark.parametrize(
    ("changed", "found"),
    [
        (lambda a, b=1, d=0, *, c=2: 0, []),
        (lambda a, b=1: 0, ["f lost c"]),
        (lambda a, *, b=1, c=2: 0, ["f moved b"]),
        (lambda a, b=3, *, c=2: 0, ["f has another default for b"]),
        (lambda a, b=1, *, c=2, d: 0, ["f needs d"]),
    ],
)
def test_each_kind_of_break_is_found(changed, found):
    old = {"f": surface.arguments(lambda a, b=1, *, c=2: 0)}
    assert surface.breaks(old, {"f": surface.arguments(changed)}) == found
    assert surface.breaks(old, {}) == ["f is gone"]

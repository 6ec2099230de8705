"""`seesaw cache`."""

from collections import Counter
from typing import Annotated

import typer

from seesaw.cli.display import say, show_table
from seesaw.errors import counted
from seesaw.store.pruning import size_limit, stored_in


def _sized(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove all that is in it.")] = False,
) -> None:
    """Show where finished steps are kept and how much room they take, or remove them."""
    from seesaw.store.cache import cache_folder

    files = stored_in(folder := cache_folder())
    held = f"{counted(len(files), 'file')} ({_sized(sum(file.size for file in files))})"
    if clear:
        for file in files:
            file.path.unlink(missing_ok=True)
        say(f"Removed {held} from {folder}")
        return
    sizes, counts = Counter[str](), Counter(file.path.parent.name for file in files)
    for file in files:
        sizes[file.path.parent.name] += file.size
    say(f"{folder} holds {held}, and may hold {_sized(size_limit())}.")
    if files:
        show_table(
            ["step", "files", "size"],
            ([name, f"{counts[name]:,}", _sized(size)] for name, size in sizes.most_common()),
        )
    say("SEESAW_CACHE names another folder, and SEESAW_CACHE_SIZE another limit.")

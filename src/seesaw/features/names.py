"""What each column of the attribute matrix is, in the user's own words."""

from seesaw.features.attributes import Block
from seesaw.features.encoders import Categories, Centred, Numbers, Tfidf


def column_names(blocks: list[Block]) -> list[str]:
    """Return a name for each column, such as `age`, `city = Oslo` or `title has "graph"`."""
    return [name for block in blocks for name in _names(block)]


def _names(block: Block) -> list[str]:
    encoder, column = block.encoder, "".join(block.columns[:1])
    if isinstance(encoder, Categories):
        return [
            f"{column} {'has' if block.source == 'list' else '='} {value}"
            for value in encoder.values
        ]
    if isinstance(encoder, Tfidf):
        return [f'{column} has "{word.strip()}"' for word in encoder.words]
    if isinstance(encoder, Centred):
        return [f"{column}, as {block.model} sees it"] * len(encoder.centre)
    names = block.columns or [f"feature {index}" for index in range(encoder.width)]
    flagged = encoder.flagged if isinstance(encoder, Numbers) else []
    return names + [
        f"{name} is blank" for name, has_flag in zip(names, flagged, strict=False) if has_flag
    ]

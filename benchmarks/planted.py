"""Generated graphs whose labels follow a known rule, each of which suits other methods."""

import numpy as np
import polars as pl
import scipy.sparse as sp

import seesaw


def _pairs(rng, classes, degree, mixing):
    """Draw edges, of which the class of the target follows the row of `mixing` for the source's."""
    sources = rng.integers(len(classes), size=degree * len(classes) // 2)
    wanted = (rng.random((len(sources), 1)) > mixing.cumsum(axis=1)[classes[sources]]).sum(axis=1)
    sizes, order = np.bincount(classes), np.argsort(classes, kind="stable")
    wanted = wanted.clip(max=len(sizes) - 1)
    return sources, order[(sizes.cumsum() - sizes)[wanted] + rng.integers(sizes[wanted])]


def _hints(rng, classes, strength):
    centres = rng.standard_normal((classes.max() + 1, 16))
    return strength * centres[classes] + rng.standard_normal((len(classes), 16))


def communities(rng, nodes):
    """Neighbours tend to share a class."""
    classes = rng.integers(4, size=nodes)
    return _pairs(rng, classes, 6, 0.14 + 0.44 * np.eye(4)), _hints(rng, classes, 0.2), classes


def opposites(rng, nodes):
    """Each class tends to link to the next."""
    classes, mixing = rng.integers(5, size=nodes), 0.1 + 0.5 * np.roll(np.eye(5), 1, axis=1)
    return _pairs(rng, classes, 6, mixing), _hints(rng, classes, 0.2), classes


def arrows(rng, nodes):
    """Three classes point at each other in a circle, so only the direction tells them apart."""
    classes, mixing = rng.integers(3, size=nodes), 0.2 + 0.4 * np.roll(np.eye(3), 1, axis=1)
    return _pairs(rng, classes, 6, mixing), _hints(rng, classes, 0.15), classes


def rare(rng, nodes):
    """Communities, of which one holds most nodes."""
    shares = np.array([0.86, 0.08, 0.04, 0.02])
    classes = rng.choice(4, nodes, p=shares)
    mixing = 0.7 * shares + 0.3 * np.eye(4)
    return _pairs(rng, classes, 8, mixing), _hints(rng, classes, 0.3), classes


def mines(rng, nodes):
    """On a grid, half of the cells tell how many of their neighbours are mines."""
    side = int(nodes**0.5)
    line = sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    grid = sp.csr_array(sp.kron(line, line) - sp.eye_array(side**2))
    is_mine = rng.random(side**2) < 0.2
    told = np.where(rng.random(side**2) < 0.5, 1 + (grid @ is_mine).clip(max=5), 0).astype(int)
    return sp.triu(grid, 1).nonzero(), np.eye(7)[told], is_mine.astype(int)


def thresholds(rng, nodes):
    """A number to predict, which jumps with a node's own columns and follows its neighbours'."""
    ends, values = rng.integers(nodes, size=(2, 3 * nodes)), rng.standard_normal((nodes, 6))
    both = sp.coo_array((np.ones(6 * nodes), np.hstack([ends, ends[::-1]])), (nodes, nodes))
    own = (np.abs(values[:, 0]) > 0.7) + np.sin(3 * values[:, 1])
    around = both @ (values[:, 2] > 0.5) / both.sum(axis=1).clip(1)
    return ends, values, own + 3 * around + 0.5 * rng.standard_normal(nodes)


KINDS = {f.__name__: f for f in (communities, opposites, arrows, rare, mines, thresholds)}


def tables(kind: str, nodes: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the edges, and the nodes with their `label`."""
    (sources, targets), values, labels = KINDS[kind](np.random.default_rng(seed), nodes)
    if labels.dtype.kind == "i":
        labels = np.array(list("abcde"))[labels]
    table = pl.DataFrame(values).with_columns(label=labels).with_row_index("id")
    return pl.DataFrame({"source": sources, "target": targets}), table


def graph(kind: str, nodes: int, seed: int) -> "seesaw.Graph":
    edges, table = tables(kind, nodes, seed)
    return seesaw.read(edges, nodes=table, id="id", directed=kind == "arrows")

"""Encoders from a column to numbers. Each is plain data, so that a saved model can keep it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw import mapped
from seesaw.arrays import Array, Matrix, as_csr, mean_and_deviation, unique
from seesaw.data.columns import plain_spelling

_MOST_CATEGORIES = 1000
_MOST_WORDS = 20_000
_BAG_WORDS = 500
_SHORT_TEXT_WORDS = 6
_HEAVY_TAIL_SKEW = 3
_WIDE_RANGE = 100
_MOST_DEVIATIONS = 1e6  # beyond any value of training, and a new one must not overflow a network
_ROWS_AT_ONCE = 4096
_MOST_ROWS = 200_000  # to take means and deviations from


def _signed_log(values: Array) -> Array:
    compressed: Array = np.sign(values) * np.log1p(np.abs(values))
    return compressed


def _columns(matrix: Array) -> Iterator[Array]:
    """Yield each column as an array of its own. They are copied a cache line's worth at a time."""
    for first in range(0, matrix.shape[1], 16):
        yield from np.ascontiguousarray(matrix[:, first : first + 16]).T.copy()


def _telling_rows(matrix: Array) -> Array:
    """Return a sample of the rows, and more for each column whose rare values it missed."""
    rows = [np.random.default_rng(0).choice(len(matrix), _MOST_ROWS, replace=False)]
    sample = matrix[rows[0]]
    is_flat = ~(np.fmax.reduce(sample) > np.fmin.reduce(sample))
    for column in (matrix[:, index] for index in np.flatnonzero(is_flat)):
        is_filled = np.isfinite(column)
        rows += [np.flatnonzero(is_filled & (column != column[rows[0][0]]))[:_ROWS_AT_ONCE]]
    return unique(np.concatenate(rows))


@dataclass(frozen=True)
class Numbers:
    """Standardised columns. Heavy tails are logged, and a gap becomes the mean plus a flag."""

    logged: list[bool]
    mean: list[float]
    scale: list[float]
    flagged: list[bool]

    @property
    def width(self) -> int:
        return len(self.mean)

    @classmethod
    def fit(cls, matrix: Array) -> "Numbers":
        encoder = cls([], [], [], [])
        if len(matrix) > _MOST_ROWS:
            matrix = matrix[_telling_rows(matrix)]
        # Columns with the same gaps share a flag.
        gap_patterns = {np.ones(len(matrix), bool).tobytes()}
        for column in _columns(matrix):
            present = np.isfinite(column)
            values = column[present].astype(np.float64) if present.any() else np.zeros(1)
            mean, deviation = mean_and_deviation(values)
            standard = (values - mean) / (deviation or 1)
            skew = np.mean(standard * standard * standard)
            logged = bool(abs(skew) > _HEAVY_TAIL_SKEW)
            if logged:
                mean, deviation = mean_and_deviation(_signed_log(values))
            encoder.logged.append(logged)
            encoder.mean.append(mean)
            encoder.scale.append(deviation if np.ptp(values) and deviation else 1.0)
            encoder.flagged.append(present.tobytes() not in gap_patterns)
            gap_patterns.add(present.tobytes())
        return encoder

    def transform(self, matrix: Array) -> Matrix:
        out = mapped.zeros((len(matrix), self.width + sum(self.flagged)), np.float32)
        for first in range(0, len(matrix), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            values = matrix[rows].astype(np.float64)
            gaps = ~np.isfinite(values)
            values[:, self.logged] = _signed_log(values[:, self.logged])
            standard = ((values - self.mean) / self.scale).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
            out[rows, : self.width] = np.where(gaps, 0, standard)
            out[rows, self.width :] = gaps[:, self.flagged]
        return out


@dataclass(frozen=True)
class SparseNumbers:
    """A sparse matrix times one factor that makes its rows about 1 long. Zeros stay zeros."""

    logged: bool
    factor: float
    width: int

    @classmethod
    def fit(cls, matrix: Matrix) -> "SparseNumbers":
        values = np.abs(matrix.data[np.isfinite(matrix.data)]).astype(np.float64)
        if not values.any():
            return cls(False, 1.0, matrix.shape[1])
        logged = bool(values.max() > _WIDE_RANGE * max(np.median(values), 1))
        values = np.log1p(values) if logged else values
        return cls(logged, float(np.sqrt(matrix.shape[0] / np.sum(values**2))), matrix.shape[1])

    def transform(self, matrix: Matrix) -> Matrix:
        out = as_csr(matrix)
        values = np.nan_to_num(out.data, posinf=0, neginf=0)
        out.data = (_signed_log(values) if self.logged else values) * np.float32(self.factor)
        return out


@dataclass(frozen=True)
class Categories:
    """One column for each of the commonest values. Any other value, and a gap, is all zeros."""

    values: list[str]

    @classmethod
    def fit(cls, column: pl.Series) -> "Categories":
        column = column.explode() if column.dtype == pl.List else column
        counts = column.drop_nulls().alias("value").value_counts()
        commonest = counts.sort("count", "value", descending=[True, False]).head(_MOST_CATEGORIES)
        return cls(sorted(commonest["value"]))

    def transform(self, column: pl.Series) -> Matrix:
        cells = column.rename("value").to_frame().with_row_index("row")
        cells = cells.explode("value") if column.dtype == pl.List else cells
        codes = (
            self._respelled(cells["value"]).cast(pl.Enum(self.values), strict=False).to_physical()
        )
        rows = cells["row"].filter(codes.is_not_null()).to_numpy()
        entries = np.ones(len(rows), np.float32), (rows, codes.drop_nulls().to_numpy())
        return sp.csr_array(entries, shape=(len(column), len(self.values)))

    def _respelled(self, cells: pl.Series) -> pl.Series:
        """Take an unknown value for the one known value that differs from it only in spelling."""
        spellings = Counter(map(plain_spelling, self.values))
        known = {plain: v for v in self.values if spellings[plain := plain_spelling(v)] == 1}
        unknown = set(cells.drop_nulls().unique()) - set(self.values)
        found = {cell: known[plain] for cell in unknown if (plain := plain_spelling(cell)) in known}
        return cells.replace(found) if found else cells


@dataclass(frozen=True)
class Tfidf:
    """Sublinear TF-IDF, in rows of length 1, of the commonest words that two texts share.

    Short texts, such as names, share few whole words, so there runs of 3 and 4 letters stand in.
    """

    words: list[str]
    idf: list[float]
    letters: bool = False

    @staticmethod
    def _vectoriser(letters: bool, **settings: Any) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        if letters:
            settings |= {"analyzer": "char_wb", "ngram_range": (3, 4)}
        return TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **settings)

    @classmethod
    def fit_bag(cls, column: pl.Series) -> "Tfidf":
        """Fit GraNet's bag of words: the 500 commonest, all weighed alike."""
        words = cls._fit(column, _BAG_WORDS, letters=False).words
        return cls(words, [1.0] * len(words))

    @classmethod
    def fit(cls, column: pl.Series) -> "Tfidf":
        words = column.str.count_matches(r"\S+").sum()
        return cls._fit(column, _MOST_WORDS, letters=words < _SHORT_TEXT_WORDS * column.count())

    @classmethod
    def _fit(cls, column: pl.Series, most_words: int, letters: bool) -> "Tfidf":
        try:
            fitted = cls._vectoriser(letters, min_df=2, max_features=most_words).fit(
                column.fill_null("")
            )
        except ValueError:  # no word occurs twice
            return cls([], [])
        return cls(fitted.get_feature_names_out().tolist(), fitted.idf_.tolist(), letters)

    def transform(self, column: pl.Series) -> Matrix:
        if not self.words:
            return sp.csr_array((len(column), 0), dtype=np.float32)
        vectoriser = self._vectoriser(self.letters, vocabulary=self.words)
        vectoriser.idf_ = np.array(self.idf, np.float32)
        return vectoriser.transform(column.fill_null(""))


@dataclass(frozen=True)
class Centred:
    """Vectors centred and made 1 long on average, so that no set of them drowns another."""

    centre: list[float]
    length: float

    @classmethod
    def fit(cls, vectors: Array) -> "Centred":
        centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        parts = np.array_split(vectors, len(vectors) // _ROWS_AT_ONCE + 1)
        length = np.sqrt(
            sum(np.square(p - centre).sum(dtype=np.float64) for p in parts) / len(vectors)
        )
        # Vectors that differ by rounding alone have collapsed; don't blow that noise up.
        return cls(centre.tolist(), float(max(length, 1e-4 * float(np.linalg.norm(centre))) or 1))

    def arrays(self) -> dict[str, Array]:
        return {
            "centre": np.array(self.centre, np.float32),
            "length": np.array([self.length], np.float32),
        }

    def transform(self, vectors: Array) -> Array:
        centre, length = np.array(self.centre, np.float32), np.float32(self.length)
        return mapped.by_rows(lambda rows: (rows - centre) / length, vectors)


Encoder: TypeAlias = Centred | Numbers | SparseNumbers | Categories | Tfidf


def quick_log(values: Array) -> Array:
    """Return the signed logarithm in single precision, under which a long tail is short."""
    sizes = np.abs(values, dtype=np.float32)
    sizes += 1  # NumPy's log is vectorised on more processors than its log1p
    return np.asarray(np.copysign(np.log(sizes, out=sizes), values, out=sizes))

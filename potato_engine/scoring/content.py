"""What the learner reads of the items themselves: words in any script, numbers and embeddings. No label is used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular

from potato_engine.arrays import Floats, Ints, Vectors
from potato_engine.scoring.distill import lengths
from potato_engine.scoring.ranking import Scale
from potato_engine.scoring.ridge import ItemVectors, Sparse
from potato_engine.scoring.terms import ContentOpinion
from potato_engine.tables.pool import Pool

_BINS = 12


@dataclass(frozen=True)
class Content:
    features: ItemVectors | None = None
    numbers: Mapping[str, Floats] = field(default_factory=dict)
    """Ranks from 0 to 1: of each numeric column, and of each text's length."""
    imitations: dict[object, dict[str, ContentOpinion]] = field(default_factory=dict)
    """What the sources' answers teach, which no label changes."""


def content_of(pool: Pool, columns: Sequence[str], vectors: Vectors | None) -> Content:
    """What people read of each item, the named `columns` and any embeddings."""
    texts, numbers = [], {}
    for name in dict.fromkeys([*pool.shown, *columns]):
        cells = pool.column(name)
        values = cells.cast(pl.Float64, strict=False)
        if values.is_finite().sum() == (cells != "").sum():
            found = values.to_numpy()
            numbers[name] = np.nan_to_num(Scale.of(found)(found), nan=0.5)
            # As words too, since a number's effect need not be monotone.
            texts.append(pl.Series((numbers[name] * _BINS).astype(np.int64)).cast(pl.String))
        else:
            found = lengths(cells)
            numbers[name] = Scale.of(found)(found)
            texts.append(cells)
    return Content(_features(texts, vectors), numbers) if texts or vectors is not None else Content()


_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = rf"[\w--[{_UNSPACED}]]+|\S"  # a script without spaces is read by characters and their pairs
_BUCKETS = 2**20
_CHARACTERS, _POOL_CHARACTERS = 4000, 200_000_000  # read of one text, and of all; a longer one gives its two ends
_CHUNK = 20_000
_SPELLED = 50_000  # the commonest words, which are also compared by their spelling
_LANDMARKS, _KERNEL_CELLS = 1200, 120_000_000
_SHARPNESS = 1.5  # of the radial kernel on unit vectors


def _features(texts: Sequence[pl.Series], vectors: Vectors | None = None) -> ItemVectors:
    size = len(texts[0]) if vectors is None else len(vectors)
    texts = texts or [pl.repeat("", size, eager=True)]
    blocks = [_words(_ends(each, _POOL_CHARACTERS // len(texts))) for each in texts]
    words = blocks[0][0] if len(blocks) == 1 else sparse.hstack([each for each, _ in blocks], format="csr")
    spelling = sparse.csr_array(sparse.block_diag([each for _, each in blocks]))
    return ItemVectors(words, spelling, np.zeros((size, 0), dtype=np.float32) if vectors is None else _radial(vectors))


def _ends(texts: pl.Series, characters: int) -> pl.Series:
    texts, most = texts.fill_null(""), _CHARACTERS
    lengths = texts.str.len_chars().to_numpy().astype(np.int64)
    while np.minimum(lengths, most).sum() > characters:
        most = most * 4 // 5
    if lengths.max() <= most:
        return texts
    return texts.zip_with(pl.Series(lengths <= most), texts.str.head(most // 2) + " " + texts.str.tail(most // 2))


def _buckets(tokens: pl.Series) -> Ints:
    return (tokens.hash() % _BUCKETS).to_numpy().astype(np.int64)


def _present(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Sparse:
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_array((ones, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def _words(texts: pl.Series) -> tuple[Sparse, Sparse]:
    parts, common = [], []
    for start in range(0, len(texts), _CHUNK):
        chunk = texts.slice(start, _CHUNK).str.normalize("NFKC").str.to_lowercase().str.extract_all(_TOKEN)
        tokens, rows = chunk.explode().drop_nulls(), np.repeat(np.arange(len(chunk)), chunk.list.len().to_numpy())
        words, joined = _buckets(tokens), rows[1:] == rows[:-1]
        pairs = _BUCKETS + (words[:-1] * 1_000_003 + words[1:])[joined] % _BUCKETS
        parts.append(_present(np.r_[rows, rows[1:][joined]], np.r_[words, pairs], (len(chunk), 2 * _BUCKETS)))
        if start % (_CHUNK * (1 + len(texts) // (5 * _CHUNK))) == 0:
            common.append(tokens.rename("word").value_counts())
    counts = pl.concat(common).group_by("word").sum().sort("count", "word", descending=True)
    seen = sum((np.bincount(part.indices, minlength=2 * _BUCKETS) for part in parts), np.zeros(2 * _BUCKETS, np.int64))
    # A pair that one item alone has teaches nothing. Such a word may, through its spelling.
    used = np.flatnonzero(seen > (np.arange(2 * _BUCKETS) >= _BUCKETS))
    for index, part in enumerate(parts):
        parts[index] = _tf_idf(part[:, used], seen[used], len(texts))
    return sparse.vstack(parts, format="csr"), _spelling(counts["word"].head(_SPELLED))[used]


def _spelling(words: pl.Series) -> Sparse:
    words = words.filter(words.str.len_chars().is_between(3, 24))
    padded, rows, runs = "<" + words + ">", [], []
    for length in (3, 4, 5):
        for start in range(27 - length):
            run = padded.str.slice(start, length)
            whole = run.str.len_chars() == length
            rows.append(_buckets(words.filter(whole)))
            runs.append(_buckets(run.filter(whole)))
    found = _present(np.concatenate(rows), np.concatenate(runs), (2 * _BUCKETS, _BUCKETS))
    seen = np.bincount(found.indices, minlength=_BUCKETS)
    return _tf_idf(found[:, np.flatnonzero(seen > 1)], seen[seen > 1], len(words))


def _tf_idf(counts: Sparse, seen: NDArray[np.intp], among: int) -> Sparse:
    """Turn counts into TF-IDF, in rows of length 1."""
    counts.data = ((1 + np.log(counts.data)) * (1 + np.log((1 + among) / (1 + seen)))[counts.indices]).astype(
        np.float32
    )
    counts.data /= np.repeat(np.sqrt(counts.power(2).sum(axis=1)), np.diff(counts.indptr))
    return counts


def _radial(vectors: Vectors) -> Vectors:
    """Nyström features of a radial kernel, or for a pool too large for them the centred unit vectors."""
    unit = vectors.astype(np.float32)
    unit -= unit.mean(axis=0)
    unit /= np.sqrt(np.einsum("ij,ij->i", unit, unit))[:, None] + 1e-12
    if len(unit) * _LANDMARKS > _KERNEL_CELLS:
        return unit
    marks = unit[np.random.default_rng(0).permutation(len(unit))[:_LANDMARKS]]
    root = cholesky(np.exp(_SHARPNESS * (marks @ marks.T - 1.0)) + 0.01 * np.eye(len(marks)), lower=True)
    near = unit @ (_SHARPNESS * marks.T)
    np.exp(np.subtract(near, _SHARPNESS, out=near), out=near)
    found = np.asarray(solve_triangular(root.astype(np.float32), near.T, lower=True, overwrite_b=True).T, np.float32)
    found -= found.mean(axis=0)
    return found

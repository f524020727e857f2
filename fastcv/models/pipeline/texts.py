"""Tokenise the texts once, and give each fit the output of a vectoriser fitted on its own texts."""

from collections import Counter, defaultdict
from itertools import count
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

from fastcv.models.data import Targets, UnsupportedError
from fastcv.models.pipeline.real import Parts, transform
from fastcv.models.pipeline.stage import Fit
from fastcv_kernels import Array


class Texts:
    """A `Source` for `CountVectorizer` and `TfidfVectorizer`.

    The order of a row's entries decides the last bits of a model's sums. In a training row it is
    that in which the training texts first use the terms. In a test row it is alphabetical.
    """

    _WEIGHTING: ClassVar = "norm", "use_idf", "smooth_idf", "sublinear_tf"

    def __init__(self, fitted: Any, X: Any, targets: Targets, kind: type) -> None:
        """`kind` is the class of sparse matrix that the step gives."""
        if fitted.input != "content" or fitted.vocabulary is not None:
            raise UnsupportedError("The texts must be in X, and give the vocabulary.")
        self._limits = fitted.min_df, fitted.max_df, fitted.max_features
        is_weighted, self._kind = type(fitted) is TfidfVectorizer, kind
        self._weighting = is_weighted and {name: getattr(fitted, name) for name in self._WEIGHTING}
        numbers: dict[Any, int] = defaultdict(count().__next__)
        terms, counts, ends = list[int](), list[int](), [0]
        for tokens in map(fitted.build_analyzer(), X):
            tally = Counter(tokens)
            terms += map(numbers.__getitem__, tally)
            counts += tally.values()
            ends.append(len(terms))
        ranks = np.argsort([numbers[term] for term in sorted(numbers)]).astype(np.int32)
        entries = (np.sign(counts) if fitted.binary else np.array(counts)).astype(fitted.dtype)
        # Each row has its terms in the order in which its text first uses them.
        arrays = entries, ranks[terms], np.array(ends, np.int32)
        self._counts = csr_array(arrays, (len(ends) - 1, len(ranks)))

    def parts(self, fit: Fit) -> Parts | None:
        trained = self._counts[fit.train]
        if not len(kept := self._vocabulary(trained)):
            return None
        firsts = np.zeros(trained.shape[1], np.intp)
        np.minimum.at(firsts, trained.indices, np.arange(-trained.nnz, 0))
        by_use = firsts[kept].argsort().astype(np.int32)
        trained = trained[:, kept[by_use]].sorted_indices()
        parts = [self._kind((trained.data, by_use[trained.indices], trained.indptr), trained.shape)]
        parts += (self._kind(self._counts[rows][:, kept].sorted_indices()) for rows in fit.sides)
        return (
            transform(TfidfTransformer(**self._weighting), parts, None)
            if self._weighting
            else parts
        )

    def _vocabulary(self, trained: Any) -> Array:
        """The terms that are kept, in alphabetical order."""
        (*shares, limit), (n_texts, n_terms) = self._limits, trained.shape
        low, high = (share * (1 if isinstance(share, Integral) else n_texts) for share in shares)
        n_users = np.bincount(trained.indices, minlength=n_terms)
        kept = np.flatnonzero((n_users >= max(1, low)) & (n_users <= high))
        if limit is None or len(kept) <= limit:
            return kept
        # Ties are settled by NumPy's unstable sort, which therefore gets the same numbers.
        return np.sort(kept[np.argsort(-trained.sum(axis=0)[kept])[:limit]])

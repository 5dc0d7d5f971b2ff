"""The command's encoding of a raw table, as a scikit-learn transformer."""

import warnings
from collections.abc import Collection
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .tables.columns.kinds import Unusable, read_variables
from .tables.columns.meanings import CONSTANT, column_remarks, meanings
from .tables.options import as_cells
from .tables.read.source import read_table
from .tables.read.table import Table
from .tables.terms.encoding import Encoding
from .tables.terms.summaries import summarise


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a raw table into numbers, reading its columns as `shrinkpath.fit` does.

    Parameters
    ----------
    keep, categorical, missing, decimal, dates
        As for `shrinkpath.fit`.

    Attributes
    ----------
    groups_ : ndarray
        The table's column that each output comes from.
    left_out_ : dict
        The columns that give no output, each with the reason.

    Examples
    --------
    >>> encoder = TableEncoder()
    >>> table = {"price": ["$1,200", "$950", "$40"], "city": ["Lyon", "Nice", "lyon"]}
    >>> encoder.fit_transform(table).tolist()
    [[1200.0, 0.0], [950.0, 1.0], [40.0, 0.0]]
    >>> encoder.get_feature_names_out().tolist(), encoder.groups_.tolist()
    (['price', 'city = Nice'], ['price', 'city'])
    """

    def __init__(
        self,
        keep: Any = (),
        categorical: Any = (),
        missing: Any = (),
        decimal: str | None = None,
        dates: str | None = None,
    ) -> None:
        self.keep, self.categorical, self.missing = keep, categorical, missing
        self.decimal, self.dates = decimal, dates

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what each column of a pandas, Polars or Arrow table holds, and its levels."""
        asked = {"categorical": as_cells(self.categorical), "keep": as_cells(self.keep)}
        table = self._read(X, sum(asked.values(), ()))
        roles = {table.find(name): role for role in reversed(asked) for name in asked[role]}
        found, remarks = meanings(table, roles, set(map(table.find, asked["keep"])))
        columns = [column for column in found.values() if not isinstance(column, Unusable)]
        encoding = Encoding.learn(summarise(read_variables(table, columns, lambda _: None)))
        if not encoding.width:
            raise ValueError("X has no column that varies, other than IDs. Name an ID in keep.")
        sources = np.array([term.column for term in encoding.terms()], object)
        places = {name: place for place, name in enumerate(table.names)}
        self._order = np.argsort([places[name] for name in sources], stable=True)
        self._encoding, self._is_sparse = encoding, encoding.size(len(table))[1]
        self.groups_, used = sources[self._order], set(sources)
        self._columns = [column for column in columns if column.name in used]
        self.left_out_ = {
            name: getattr(found[name], "reason", CONSTANT) for name in found if name not in used
        }
        self.feature_names_in_ = np.array(table.names, object)
        self.n_features_in_ = len(table.names)
        for message in column_remarks(self._columns, remarks):
            _warn(message)
        return self

    def transform(self, X: Any) -> Any:
        """Return an array, or a sparse matrix if training had hundreds of levels."""
        check_is_fitted(self)
        names = [column.name for column in self._columns]
        table = self._read(X, names)
        variables = read_variables(table, self._columns, _warn)
        self._encoding.report_new_levels(variables, _warn)
        design = self._encoding.complete_design(variables)[:, self._order]
        if self._is_sparse:
            return sparse.csr_array(design)
        return design.toarray() if sparse.issparse(design) else design

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each output, such as ``city = Nice``."""
        check_is_fitted(self)
        return np.array([term.name for term in self._encoding.terms()], object)[self._order]

    def _read(self, X: Any, names: Collection[str]) -> Table:
        missing = as_cells(self.missing)
        return read_table(X, names, missing=missing, decimal=self.decimal, dates=self.dates)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)

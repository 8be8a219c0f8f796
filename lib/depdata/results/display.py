"""How a result shows itself."""

from abc import ABC, abstractmethod
from html import escape

import pandas as pd


class Displayed(ABC):
    """A few lines and a table, in the terminal and in Jupyter."""

    @abstractmethod
    def _header(self) -> list[str]: ...

    @abstractmethod
    def _table(self) -> pd.DataFrame: ...

    def _formatted(self) -> pd.DataFrame:
        def digits(column: pd.Series) -> pd.Series:
            if column.name == "p_value":
                return column.map(lambda p: "<0.0001" if p < 1e-4 else f"{p:.4f}")
            spec = {"ess": ".0f", "rhat": ".3f"}.get(str(column.name), "#.4g")
            return column.map(lambda value: format(value, spec).rstrip("."))

        return self._table().apply(digits)

    def __repr__(self) -> str:
        return "\n".join([*self._header(), "", self._formatted().to_string()])

    def _repr_html_(self) -> str:
        title, *rest = (escape(line) for line in self._header())
        lines = "<br>".join([f"<strong>{title}</strong>", *rest])
        table = self._formatted().to_html(border=0)
        # The classes keep MathJax away from any dollar signs in the user's names.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{table}</div>'

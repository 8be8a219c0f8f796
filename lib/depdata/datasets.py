"""The book's data sets: those shipped with the library and two fetched on first use."""

import json
from pathlib import Path

import pandas as pd

from .environment import cache_folder

__all__ = ["DOWNLOADED", "SHIPPED", "load"]

# A wheel holds the data inside the package; a checkout keeps them at its top level.
_PACKAGE = Path(__file__).resolve().parent
_FOLDER = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1] / "data"

_ORIGIN = (
    "https://raw.githubusercontent.com/jgscott/SDS383D/"
    "eaecf235a3a3c928edf714ef8a895ba4b8480c45/data/"
)
_SHA256 = {
    "mathtest": "23406985ef98e7cb96ea61ef6a3ccfcbe0506d40a061e2233d4be90fb15c01aa",
    "polls": "1aa74262afd05a1ebdaa33546ab467d6171c68628174b8aaa731c4cb0fd50df7",
}

# Each data set's label columns with their levels in order; an empty list means sorted.
_LEVELS: dict[str, dict[str, list[str]]] = {
    **json.loads((_FOLDER / "levels.json").read_text(encoding="utf-8")),
    "mathtest": {"school": []},
    "polls": {
        "org": [],
        "state": [],
        "edu": ["NoHS", "HS", "SomeColl", "Bacc"],
        "age": ["18to29", "30to44", "45to64", "65plus"],
    },
}

#: Names of the data sets that are fetched on first use.
DOWNLOADED: tuple[str, ...] = tuple(_SHA256)
#: Names of the data sets that come with the library.
SHIPPED: tuple[str, ...] = tuple(name for name in _LEVELS if name not in DOWNLOADED)


def load(name: str) -> pd.DataFrame:
    """Load one of the book's data sets.

    Parameters
    ----------
    name : str
        One of the book's data sets. `"polls"` and `"mathtest"` are downloaded once, into the folder
        that the environment variable `DEPDATA_DATA` names or else into depdata's cache folder.

    Returns
    -------
    pandas.DataFrame
        A fresh copy. Identifiers and factors are categoricals whose first level is the
        reference level, as in R. Numbered labels stay integers, so write ``YEAR == 95``.

    Raises
    ------
    ValueError
        If the name is unknown, or a file differs from the published one.
    FileNotFoundError
        If a data set has to be downloaded and cannot be.

    Examples
    --------
    >>> ticks = load("ticks")
    >>> ticks.shape
    (403, 6)
    >>> ticks["YEAR"].cat.categories.tolist()
    [95, 96, 97]
    """
    if name not in _LEVELS:
        raise ValueError(f"Unknown data set {name!r}. Choose from: {', '.join(sorted(_LEVELS))}.")
    path = _fetch(name) if name in DOWNLOADED else _FOLDER / f"{name}.csv"
    frame = pd.read_csv(path)
    for column, levels in _LEVELS[name].items():
        frame[column] = pd.Categorical(frame[column], categories=levels or None)
    return frame


def _fetch(name: str) -> Path:
    """Return the path of a verified copy of a data set that is not shipped."""
    # Imported here because it is slow to import and only two data sets need it.
    import pooch

    file = f"{name}.csv"
    store = pooch.create(
        cache_folder(), _ORIGIN, env="DEPDATA_DATA", registry={file: _SHA256[name]}
    )
    url, local = store.get_url(file), store.abspath / file
    if local.is_file() and pooch.file_hash(local) != _SHA256[name]:  # pooch would overwrite it
        raise ValueError(
            f"{local} differs from the published file (its SHA-256 should be {_SHA256[name]}). "
            f"Replace it with an unedited copy of {url}."
        )
    logger = pooch.get_logger()
    level = logger.level
    # Its progress lines would put a local path in a notebook's output.
    logger.setLevel("WARNING")
    try:
        return Path(store.fetch(file))
    # pooch raises ValueError for a wrong checksum, as when a network serves its sign-in page.
    except (OSError, ValueError) as error:
        raise FileNotFoundError(
            f"The {name} data are not shipped with depdata and could not be downloaded "
            f"({type(error).__name__}). Get {url} and save it as {local}, or in a folder that "
            "DEPDATA_DATA names."
        ) from None
    finally:
        logger.setLevel(level)

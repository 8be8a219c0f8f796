"""The commands behind the Makefile."""

import argparse
import sys
from pathlib import Path

from .book import Book, BookError
from .preview import preview
from .refresh import refresh


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools", description=__doc__)
    parser.add_argument("command", choices=["refresh", "preview"])
    parser.add_argument("names", nargs="?", default="", help="names, separated by spaces")
    parser.add_argument("--view", default="")
    args = parser.parse_args()
    book, names = Book(Path.cwd()), args.names.split()
    if args.command == "refresh":
        refresh(book, book.find(names, book.notebooks) or book.notebooks, rerun=True)
    else:
        if not names:
            raise BookError('Name the pages: make preview NB="gee ticks"')
        preview(book, book.find(names, book.pages), phone="phone" in args.view, dark="dark" in args.view)


if __name__ == "__main__":
    try:
        main()
    except BookError as error:
        sys.exit(str(error))

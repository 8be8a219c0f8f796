"""The commands behind the Makefile."""

import argparse
import sys
from pathlib import Path

from .classroom.handout import build_handout
from .classroom.slide_preview import preview_slides
from .classroom.slides import build_slides
from .marking.roster import read_roster
from .pages.book import Book, BookError, choose
from .pages.exercises import exercises
from .pages.formatting import format_code
from .pages.programs import compile_programs
from .pages.refresh import refresh
from .site.browser import serve_until_stopped
from .site.build import build_book, build_pdfs, build_student
from .site.preview import preview

COMMANDS = ["book", "serve", "pdf", "student", "handout", "grade", "slides"]
COMMANDS += ["refresh", "format", "preview", "compile"]


def run(book: Book, args: argparse.Namespace) -> None:
    command, names, view = args.command, args.names.split(), args.view.split()
    match command:
        case "book":
            print(f"The book is in {build_book(book)}. To read it, run `make serve`.")
        case "serve":
            serve_until_stopped(build_book(book))
        case "pdf":
            print(*(f"Typeset {path}" for path in build_pdfs(book, names)), sep="\n")
        case "student":
            print(f"The student edition is in {build_student(book, names)}")
        case "handout" if not names:
            raise BookError(f"Name exercises or chapters in EX, from: {', '.join(exercises(book))}")
        case "handout":
            roster = read_roster(Path(args.roster).expanduser()) if args.roster else None
            folder = build_handout(book, names, roster)
            print(f"Hand out {folder / 'student'}\nKeep back {folder / 'solved'}")
        case "grade" if not args.submissions:
            raise BookError("Name the folder that holds ID/NAME.ipynb, as in SUBMISSIONS=week3.")
        case "grade":
            from .marking.grade import grade  # nbgrader is slow to import

            folder = grade(book, Path(args.submissions).expanduser(), names, seconds(args.timeout))
            print(f"The gradebook is {folder / 'grades.csv'}\nStart at {folder / 'report.html'}")
        case "compile":
            compile_programs(book, args.jobs)
        case "slides":
            chapters = choose(names, {page.name: page for page in book.chapters}) or book.chapters
            print(f"The decks are in {build_slides(book, chapters)}")
        case "refresh" | "format":
            pages = choose(names, {page.name: page for page in book.notebooks}) or book.notebooks
            if command == "format":
                format_code(pages)
            refresh(book, pages, rerun=command == "refresh")
        case "preview" if not names:
            raise BookError('Name the pages to preview, as in NB="gee ticks".')
        case "preview" if view == ["slides"]:
            preview_slides(book, choose(names, {page.name: page for page in book.chapters}))
        case "preview":
            choose(view, dict.fromkeys(["phone", "dark"]))
            pages = choose(names, {page.name: page for page in book.pages})
            preview(book, pages, phone="phone" in view, dark="dark" in view)


def seconds(typed: str) -> int:
    if typed and not (typed.isdecimal() and int(typed) > 0):
        raise BookError(f"TIMEOUT must be a whole number of seconds, such as 600, not {typed!r}.")
    return int(typed or 300)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools", description=__doc__)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("names", nargs="?", default="", help="names, separated by spaces")
    parser.add_argument("--view", default="", help="for a preview: phone, dark, both, or slides")
    parser.add_argument("--jobs", type=int, default=2, help="compilers to run at once")
    parser.add_argument("--roster", default="", help="for a handout: a CSV file with a column id")
    parser.add_argument("--submissions", default="", help="for marking: a folder for each student")
    parser.add_argument(
        "--timeout", default="", help="for marking: the seconds that a cell may run"
    )
    args = parser.parse_args()
    try:
        run(Book(Path.cwd()), args)
    except BookError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command again to finish.")

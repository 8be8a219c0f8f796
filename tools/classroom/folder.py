"""Replace the files that the last run wrote, losing nothing that someone put there."""

import hashlib
import json
import tempfile
from pathlib import Path

from ..pages.book import BookError, read, write
from ..pages.pairs import digest

MANIFEST = ".written.json"


def require_unedited(folder: Path, advice: str = "") -> list[Path]:
    """The files that remain from the last run."""
    written = json.loads(read(folder / MANIFEST)) if (folder / MANIFEST).exists() else {}
    present = [name for name in written if (folder / name).exists()]
    edited = [name for name in present if _digest((folder / name).read_bytes()) != written[name]]
    if edited:
        raise BookError(
            f"Edited since they were written: {', '.join(edited)} in {folder}.\n"
            f"Nothing there was changed. {advice}Move or delete those files, and run again."
        )
    return [folder / name for name in present]


def replace_unedited(folder: Path, files: dict[str, bytes]) -> None:
    for path in require_unedited(folder):
        path.unlink()
        if path.parent != folder and not any(path.parent.iterdir()):
            path.parent.rmdir()
    _move(folder, [folder / name for name in files if (folder / name).exists()])
    write(folder / MANIFEST, json.dumps({name: _digest(data) for name, data in files.items()}))
    for name, content in files.items():
        write(folder / name, content)


def _digest(content: bytes) -> str:
    try:
        return digest(content.decode())
    except UnicodeDecodeError:
        return hashlib.sha256(content).hexdigest()


def set_aside(folder: Path, within: list[str], keep: set[str]) -> None:
    """A file left among the students' could hold answers, so it must not be handed out."""
    found = [path for name in within for path in (folder / name).rglob("*")]
    files = [path for path in found if path.is_symlink() or not path.is_dir()]
    _move(folder, [path for path in files if path.relative_to(folder).as_posix() not in keep])
    for path in sorted(found, reverse=True):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()


def _move(folder: Path, strays: list[Path]) -> None:
    if not strays:
        return
    aside = Path(tempfile.mkdtemp(prefix="set-aside-", dir=folder))
    for path in strays:
        target = aside / path.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    print(f"Moved to {aside}, as not written here: {', '.join(path.name for path in strays)}")

"""Where the package keeps its data, and writing that is all or nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clearcone.errors import Code, InputError
from clearcone.scratch import scratch_folder


def shipped_folder(name: str) -> Path:
    """A data folder: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder to. It becomes `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(target.parent) as folder:
        draft = folder / target.name.lower()  # ITK knows suffixes in lower case only
        yield draft
        draft.replace(target)


@contextmanager
def utf8_name(path: Path) -> Iterator[str]:
    """ITK takes only names in UTF-8. Any other, such as an old archive's in Latin-1, is reached through a link."""
    if as_text(path) == str(path):
        yield str(path)
        return
    with scratch_folder() as folder:
        (link := folder / as_text(path.name)).symlink_to(path.absolute())
        yield str(link)


def as_text(name: Path | str) -> str:
    """A file's name, or text that holds one, as a page or a message can hold it."""
    return str(name).encode(errors="surrogateescape").decode(errors="replace")


def check_is_new(folder: Path) -> None:
    """Results go to a new or empty folder, so that nothing is ever overwritten."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Name a new folder.", Code.OUTPUT_EXISTS)

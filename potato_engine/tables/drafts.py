"""Replace a file whole or not at all, and leave nothing behind if the process is killed."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO

from potato_engine.errors import LabelError

_DRAFTS = ".label-draft-"
_ABANDONED_SECONDS = 600


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete and on disk. Until then it has no name."""
    target = path.resolve()
    draft = target.with_name(_DRAFTS + uuid.uuid4().hex)
    try:
        if target.exists() and not target.is_file():
            raise LabelError(f"{path} cannot be written: it is a folder or a device. Name a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        _sweep(target.parent)
        try:
            with _nameless(target.parent) as file:
                yield file
                _name(file, draft)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error.strerror or error) from None


def unwritable(path: Path, cause: object) -> LabelError:
    return LabelError(f"{path} cannot be written: {cause}. Nothing there has changed.")


def _nameless(folder: Path) -> IO[bytes]:
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except (AttributeError, OSError):
        return TemporaryFile(dir=folder, prefix=_DRAFTS)


def _name(file: IO[bytes], draft: Path) -> None:
    """Give an open file a name, as Linux can. Elsewhere, and on a network file system, it is copied."""
    file.flush()
    os.fsync(file.fileno())
    try:
        # Only with a descriptor for the folder does Python ask for the link to be followed.
        os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())
    except (NotImplementedError, OSError):
        file.seek(0)
        with draft.open("xb") as copy:
            copyfileobj(file, copy)
            copy.flush()
            os.fsync(copy.fileno())


def _sweep(folder: Path) -> None:
    """Remove the drafts of processes that were killed between naming one and moving it."""
    for draft in folder.glob(f"{_DRAFTS}*"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()

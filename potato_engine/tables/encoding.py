"""Open a text file, which may be compressed."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from potato_engine.errors import LabelError
from potato_engine.tables import limits

BLOCK = 2**18
"""Characters that are parsed at one time."""


class _Unpacked(io.RawIOBase):
    """The content of a gzip file, refused as soon as it outgrows the part of the file that has been read."""

    def __init__(self, packed: BinaryIO, path: Path) -> None:
        self._packed, self._path, self._content = packed, path, gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._content.tell()

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._content.readinto(buffer)
        except (gzip.BadGzipFile, zlib.error, EOFError):
            raise LabelError(f"{self._path.name} is not a whole gzip file. Copy or compress it again.") from None
        limits.check_unpacked(self._path, self.tell(), self._packed.tell())
        return count


@contextmanager
def _opened(path: Path, encoding: str, errors: str = "strict") -> Iterator[TextIO]:
    with path.open("rb") as file:
        content = io.BufferedReader(_Unpacked(file, path), 2**16) if path.suffix.lower() == ".gz" else file
        with io.TextIOWrapper(content, encoding, errors) as text:
            yield text


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """The file without a byte order mark, and with every line ending as a line feed."""
    try:
        with _opened(path, encoding) as file:
            start = file.read(8)
        if "\0" in start:
            raise UnicodeError
        with _opened(path, encoding) as file:
            if start.startswith("\ufeff"):
                file.read(1)
            yield file
    except UnicodeError:
        # No encoding is suggested: several would accept the bytes, and all but one would garble them.
        raise LabelError(
            f"{path.name}:{_faulty_line(path, encoding)}: this line is not text in the encoding {encoding}. Save the "
            'file as UTF-8 (in Excel, "CSV UTF-8"). If you know which encoding a data file has, you can name it: '
            f"data_files: [{{path: {path.name}, encoding: NAME}}], or `label init --encoding NAME`."
        ) from None


def _faulty_line(path: Path, encoding: str) -> int:
    line = 1
    try:
        with _opened(path, encoding, "surrogateescape") as file:
            while block := file.read(BLOCK):
                block.encode()
                line += block.count("\n")
    except UnicodeEncodeError as error:
        return line + error.object.count("\n", 0, error.start)
    except UnicodeError:
        return line
    return 1


def blocks(file: TextIO, path: Path) -> Iterator[str]:
    """The text in runs of whole lines."""
    while block := file.read(BLOCK):
        if len(rest := file.readline(limits.LINE_BYTES)) == limits.LINE_BYTES:
            raise LabelError(
                f"{path.name} has a line of more than {limits.LINE_BYTES >> 20} MiB. Put one item on each line."
            )
        yield block + rest


def text_suffix(path: Path) -> str:
    """The suffix that gives the format: `.csv` for `a.csv.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix

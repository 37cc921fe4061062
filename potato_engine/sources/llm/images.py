"""Images for vision models."""

import hashlib
from base64 import b64encode
from pathlib import Path

_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
_LARGEST = 20 << 20
BLANK = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQAAAACCEkxzAAAAD0lEQVR42mNgGAWjgHwAAAJAAAHgTR1EAAAAAElFTkSuQmCC"
)
"""A black square of 64 pixels."""


def is_address(cell: str) -> bool:
    return cell.startswith(("http://", "https://", "data:image/"))


def is_file_name(cell: str) -> bool:
    return not is_address(cell) and Path(cell).suffix.lower() in _TYPES


def _content(folder: Path, cell: str) -> bytes | None:
    """An image file's bytes. Only images by name are read, so that a cell cannot send another file to the endpoint."""
    try:
        path = (folder / cell).resolve()
        is_image = path.suffix.lower() in _TYPES and path.is_file()
        return path.read_bytes() if is_image and path.stat().st_size <= _LARGEST else None
    except (OSError, ValueError, RuntimeError):
        return None


def fingerprint(folder: Path, cell: str) -> str | None:
    """A hash of the image, or of its address. None if it cannot be read."""
    content = cell.encode() if is_address(cell) else _content(folder, cell)
    return hashlib.sha256(content).hexdigest() if content else None


def as_url(folder: Path, cell: str) -> str | None:
    """The image as a request holds it. None if it cannot be read."""
    if is_address(cell):
        return cell
    content = _content(folder, cell)
    kind = _TYPES.get(Path(cell).suffix.lower(), "jpeg")
    return f"data:image/{kind};base64,{b64encode(content).decode()}" if content else None

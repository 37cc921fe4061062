"""Paths that stand for several files, such as `logs/*.eval`."""

import glob
from fnmatch import fnmatch
from pathlib import Path


def is_pattern(path: Path) -> bool:
    """Whether a path has a wildcard, and is not itself the name of a file."""
    return ("*" in str(path) or "?" in str(path)) and not path.exists()


def matches(path: Path) -> list[Path]:
    """The path itself, or what the pattern matches, by name. `**` is any folders, and a bracket is only a bracket."""
    if not is_pattern(path):
        return [path]
    found = map(Path, glob.iglob(str(path).replace("[", "[[]"), recursive=True))  # noqa: PTH207
    # Excel keeps a `~$` file beside an open workbook.
    return sorted({each for each in found if not each.name.startswith("~$")})


def would_match(file: Path, pattern: Path) -> bool:
    """Whether a file, once written, would be among a pattern's."""
    if not is_pattern(pattern) or not fnmatch(file.name, pattern.name.replace("[", "[[]")):
        return False
    return file.parent.resolve() in {folder.resolve() for folder in matches(pattern.parent)}

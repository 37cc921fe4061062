"""The state folder: where things are, what git is told of them, and the lock that writers take."""

import hashlib
import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from potato_engine.errors import LabelError
from potato_engine.patterns import is_pattern, matches
from potato_engine.text import argument
from potato_engine.version import __version__

BUSY_SECONDS = 60
SUFFIX = ".jsonl"

Stamps = dict[str, list[int] | None]

_FOR_GIT = {
    ".gitignore": "*\n!.gitignore\n!.gitattributes\n!record/\n!record/*.jsonl\n",
    ".gitattributes": "*.jsonl -text -filter diff merge=union linguist-generated\nlabels.*.jsonl -linguist-generated\n",
}


def stamp(paths: Iterable[Path | str]) -> Stamps:
    """Cheap signs that a file is unchanged. When they differ, its content is compared."""
    stamps: Stamps = {}
    for path in paths:
        try:
            found = Path(path).stat()
            stamps[str(path)] = [found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino]
        except OSError:
            members = [each for each in matches(Path(path)) if each.exists()] if is_pattern(Path(path)) else []
            stamps[str(path)] = [number for each in stamp(members).values() for number in each or ()] or None
    return stamps


def installation() -> list[object]:
    """Changes with every install, even of the same version, so that nothing cached outlives the code that made it."""
    return [__version__, stamp([__file__])]


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.tracked = self.path / "record"
        self.local = self.path / "local"
        """This machine's own files, which git leaves alone."""
        self.format_1 = [self.path / "ledger.sqlite", self.path / "backup.jsonl"]

    @classmethod
    def of(cls, config_path: Path) -> "StateFolder":
        return cls(config_path.with_name(f"{config_path.stem}.state"))

    @cached_property
    def writer(self) -> str:
        """Names this checkout's files, so that no two checkouts append to one."""
        return hashlib.sha256(os.fsencode(f"{socket.gethostname()} {self.path}")).hexdigest()[:6]

    def files(self, where: Path, part: str = "") -> list[Path]:
        return [where / name for name in self.names(where, part)]

    def names(self, where: Path, part: str = "") -> list[str]:
        """The ledger's files in `tracked` or `local`: all, or those of one part."""
        try:
            names = os.listdir(where)  # noqa: PTH208
        except FileNotFoundError:
            return []
        start = part and f"{part}."
        return sorted([name for name in names if name.startswith(start) and name.endswith(SUFFIX)])

    def parts(self) -> list[str]:
        names = self.names(self.local) + self.names(self.tracked)
        return list(dict.fromkeys(name.partition(".")[0] for name in names))

    def refuse_if_left_behind(self, config_path: Path) -> None:
        """Stop a config that has no state folder yet, if one that has lost its config lies beside it."""
        if self.path.exists():
            return
        for other in sorted(self.path.parent.glob("*.state/")):
            namesakes = (each for each in other.parent.iterdir() if each.stem == other.stem)
            if any(StateFolder(other).stamps().values()) and not any(map(_is_config, namesakes)):
                old, new = (argument(config_path.with_name(each.name)) for each in (other, self.path))
                raise LabelError(
                    f"{config_path} has no state folder, and {other.name} beside it has no config. Starting afresh "
                    "would leave its labels behind, and pay for its answers again.\n"
                    f"If you renamed the config, rename the folder too: mv {old} {new}\n"
                    f"If this is a new project, give it a folder of its own: mkdir {new}"
                )

    def stamps(self) -> Stamps:
        """Changes whenever anything is recorded, or git changes the record."""
        return stamp([*self.files(self.local), *self.files(self.tracked), *self.format_1])

    def make(self) -> None:
        # The local folder ignores itself, since a checkout may take the other .gitignore away.
        if not (self.local / ".gitignore").exists():
            self.local.mkdir(parents=True, exist_ok=True)
            (self.local / ".gitignore").write_bytes(b"*\n")

    def tell_git(self) -> None:
        for name, text in _FOR_GIT.items():
            path = self.path / name
            if not path.exists() or "jsonl" not in path.read_text("utf-8", "replace"):
                path.write_bytes(text.encode())

    def set_aside(self, path: Path) -> None:
        """Move a file out of the record, keeping it."""
        aside = self.local / "set-aside"
        aside.mkdir(exist_ok=True)
        path.replace(aside / f"{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}-{path.name}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.local / "write.lock")
        with self.explained():
            self.make()
            try:
                lock.acquire(timeout=BUSY_SECONDS, poll_interval=0.002)
            except Timeout:
                cause = f"another process has held the ledger for {BUSY_SECONDS} s. Repeat the command when it ends"
                raise LabelError(f"{self.path}: {cause}. What was recorded before is safe.") from None
        try:
            yield
        finally:
            with suppress(OSError):
                lock.release()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            remedy = (
                "Make its folder writable, or copy the project elsewhere"
                if isinstance(error, PermissionError) or not os.access(self.path, os.W_OK)
                else "Free some disk space and repeat the command"
            )
            cause = f"cannot write to the ledger ({error.strerror or error}). {remedy}"
            raise LabelError(f"{self.path}: {cause}. What was recorded before is safe.") from error


def _is_config(path: Path) -> bool:
    """Whether a file is a config, and not, say, the data that a config was named after."""
    try:
        with path.open("rb") as file:
            return path.suffix in (".yaml", ".yml") or b"labeling_engine" in file.read(1_000_000)
    except OSError:
        return False


def make_folder(folder: Path) -> None:
    StateFolder(folder).make()
    StateFolder(folder).tell_git()

"""Read Inspect's `.eval` log: a zip file with a JSON file for each sample."""

import sys
import zlib
from pathlib import Path
from typing import Any

from potato_engine.errors import LabelError
from potato_engine.tables import limits, logs
from potato_engine.tables.json_text import decode
from potato_engine.tables.records import records_table
from potato_engine.tables.table import Reading, Table, by_record

_HEADS = ("header.json", "_journal/start.json")
"""The files that describe the run. One that was cut short has only the second."""


def read_eval(path: Path, reading: Reading) -> Table:
    # Inspect compresses with Zstandard.
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            # A sample that was run again is in the file twice, and the later one counts.
            parts = {part.filename: part for part in archive.infolist()}
            size = sum(part.file_size for part in parts.values())
            limits.check_unpacked(path, size, path.stat().st_size)

            def read(name: str) -> Any:
                if parts[name].file_size > limits.LINE_BYTES:
                    raise LabelError(f"{path.name} has a sample of more than {limits.LINE_BYTES >> 20} MiB. Remove it.")
                with archive.open(parts[name]) as file:
                    return decode(file.read(parts[name].file_size + 1).decode())

            head = next((read(name) for name in _HEADS if name in parts), None)
            if not (isinstance(head, dict) and logs.is_inspect(head)):
                raise zipfile.BadZipFile
            names = (name for name in parts if name.startswith("samples/") and name.endswith(".json"))
            samples = (logs.inspect_sample(read(name), head) for name in names)
            return records_table(samples, path, by_record(path), lambda: size)
    except RecursionError:
        raise limits.too_deep(path) from None
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError, ValueError):
        raise LabelError(f"{path.name} is not a whole Inspect log. Let its run end, or copy it again.") from None

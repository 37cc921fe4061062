"""What is known without any person's label."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from potato_engine.arrays import Vectors
from potato_engine.scoring.machine import Machine
from potato_engine.tables.pool import Pool


@dataclass(frozen=True)
class Inputs:
    pool: Pool
    machine: Machine
    folder: Path
    """The config's folder, which paths are relative to."""
    vectors: Callable[[], Vectors | None] = lambda: None
    """Reads the items' embeddings, if the config names any."""

"""The export of a project whose items came in waves."""

import polars as pl

from potato_engine.engine.output import table
from potato_engine.engine.output.design import design_columns
from potato_engine.engine.output.labels import exported_labels
from potato_engine.engine.session.session import Session


def export_frame(session: Session, *, answers: bool = False, design: bool = False) -> pl.DataFrame:
    """Each wave's labels, in the order of the whole pool. `answers` adds the machine's, and `design` the sample's."""
    frames = []
    for wave in session.live_waves():
        view = session.view(wave)
        frame = table.label_frame(view.setup, exported_labels(view))
        more = table.answer_columns(view) if answers else []
        if design:
            more += design_columns(view, wave.wave.name if len(session.waves) > 1 else "")
        frames.append(table.with_more(frame, more))
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal").sort("id")

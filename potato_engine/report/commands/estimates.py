"""What `label estimate` shows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from potato_engine.report.blocks import Block, Paragraph
from potato_engine.report.content.figures import in_shares, interval_table
from potato_engine.report.phrases import confidence
from potato_engine.text import counted

if TYPE_CHECKING:
    from potato_engine.contracts.survey.ppi.explore import Estimated


def estimate_blocks(found: "Estimated") -> Iterator[Block]:
    who = "one person" if found["annotators"] == 1 else "people"
    title = (
        f"Exploratory: what {who} would say on {found['schema']}, from {counted(found['labels_read'], 'label')}, "
        f"with {confidence(found['confidence'])} confidence each"
    )
    yield interval_table(title, found["intervals"], shares=in_shares(found))
    yield Paragraph("", " ".join(found["notes"]))

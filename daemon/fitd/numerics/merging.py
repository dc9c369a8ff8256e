"""Add up summaries that were made apart; see `summary`."""

from fitd.numerics.compiler import Ints, Wides, kernel
from fitd.numerics.layout import Layout
from fitd.numerics.summary import Block, merge


@kernel
def merge_each(layout: Layout, summaries: Wides, slots: Ints, others: Wides, block: Block) -> None:
    for i in range(len(slots)):
        merge(layout, summaries[slots[i]], others[i], block)

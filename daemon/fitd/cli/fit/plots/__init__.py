"""Pictures of fits over files, with matplotlib."""

from fitd.cli.fit.plots.picture import Picture

__all__ = ["Picture"]

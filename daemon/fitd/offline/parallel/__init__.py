"""`fitd fit` on a Dask cluster: parts are summarised apart and merged, or else keys are shared out."""

from fitd.offline.parallel.run import ClusterRun

__all__ = ["ClusterRun"]

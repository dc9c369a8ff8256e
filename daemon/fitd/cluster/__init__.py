"""Work on a Dask cluster. Dask is an optional extra, so only `connection` may be imported without it."""

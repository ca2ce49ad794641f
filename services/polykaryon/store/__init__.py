"""One slide's result: OME-Zarr images and labels, Parquet tables, and the run record."""

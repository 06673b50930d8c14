"""Joining two tables by nearness.

`join` does it for data frames. `nearwood query` does it for files, a batch of rows at a time, with
the same `rows`, `search`, `lines` and `names`, which know arrays alone.
"""

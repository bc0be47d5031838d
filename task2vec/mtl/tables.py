"""Opening tables of features, from files or from Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from task2vec.errors import Task2VecError
from task2vec.files import user_path
from task2vec.tasks import Dataset, Table, open_dataset, read_table
from task2vec.tasks.names import is_image, is_parquet
from task2vec.tasks.sources import table_dataset


def open_table(source: Any) -> Table:
    """Read a CSV, TSV or Parquet file, a data frame, or a dictionary of columns."""
    import pyarrow as pa

    from task2vec.tasks.parquet import parquet_table

    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        if not path.exists():
            raise Task2VecError(f"There is no file {path}. Check the path.")
        if path.is_dir() or is_image(path.name):
            raise Task2VecError(f"{path} is not a table. Give a CSV, TSV or Parquet file.")
        return parquet_table(path) if is_parquet(path.name) else read_table(path)
    try:
        table = pa.table(source)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise Task2VecError(f"Cannot read the table: {error}. Give named columns.") from error
    names = [name for name in table.column_names if name != "__index_level_0__"]
    return Table(Path("the table"), {name: table[name] for name in names})


def release_tables() -> None:
    """Hand back the memory of tables no longer in use. Arrow keeps it, and numpy cannot use it."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()


def open_either(source: Any, *, is_table: bool) -> Dataset:
    """Open a data set of images or, if it names none, one that has a ``table``."""
    if is_table or isinstance(source, Mapping) or hasattr(source, "__arrow_c_stream__"):
        table = open_table(source)
        return table_dataset(table.path, table)
    return open_dataset(source, images_required=False)

"""DuckDB, which reads and writes CSV. Names of files and columns never enter its SQL."""

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    """A connection that downloads nothing, prints nothing and leaves no files behind."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection

"""Read spreadsheets with fastexcel."""

import logging
from pathlib import Path

import polars as pl

from geoie.data.reading.ids import as_text
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import (
    HEADER_SEARCH_ROWS,
    LINE,
    Table,
    distinct_names,
    find_header,
    needed_columns,
)
from geoie.errors import GeoIEError


def read_workbook(path: Path, label: str, options: ReadOptions) -> list[Table]:
    """Return a table for each sheet that has any cells."""
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it remarks on every empty column
    tables = []
    try:
        book = fastexcel.read_excel(path.read_bytes())
        if options.sheet and options.sheet not in book.sheet_names:
            raise GeoIEError(
                f"{label} has no sheet {options.sheet!r}. It has {', '.join(book.sheet_names)}."
            )
        for name in [options.sheet] if options.sheet else book.sheet_names:
            top = book.load_sheet(
                name, header_row=None, skip_rows=0, n_rows=HEADER_SEARCH_ROWS, dtypes="string"
            )
            if not (cells := top.to_polars().rows()):
                continue
            _, row = find_header(cells, options)
            header = distinct_names(cells[row])
            body = book.load_sheet(name, header_row=row, schema_sample_rows=None).to_polars()
            body.columns = header
            for index, column in enumerate(body):
                is_id = options.role_for(column.name) in ("user", "poi")
                if is_id and column.has_nulls():  # among numbers, fastexcel drops the id NA
                    text = book.load_sheet(name, header_row=row, dtypes="string").to_polars()
                    body = body.with_columns(as_text(column).fill_null(text.to_series(index)))
            rows = body.with_row_index(LINE, row + 2)[[LINE, *needed_columns(header, options)]]
            tables.append(Table(f"{label}[{name}]", "xlsx", header, rows))
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        raise GeoIEError(
            f"Cannot read the workbook {label}: {str(error).splitlines()[0]}. "
            "Save it again, without a password, or export it as CSV."
        ) from None
    return tables

import json

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from geoie.service.responses import json_lines

AWKWARD = st.sampled_from(['},{"user":', ",{", "\\", "\r\n", "\u2028"]) | st.text()


@given(st.lists(st.tuples(AWKWARD, st.floats(-1, 1, width=32), st.none() | AWKWARD)))
def test_rows_are_split_whatever_their_text(rows):
    schema = {"user": pl.String, "score": pl.Float32, "name": pl.String}
    table = pl.DataFrame(rows, schema, orient="row")
    assert list(map(json.loads, json_lines(table))) == table.to_dicts()

import numpy as np

from task2vec.mtl import csv_output
from task2vec.mtl.heads import Head
from task2vec.mtl.predictions import Predictions
from tests.mtl.makers import read_rows


def test_every_type_of_answer_is_saved_in_order_and_unread_rows_are_empty(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_output, "_CELLS_AT_ONCE", 10)
    heads = [
        Head("fruit", "classification", ["banana, ripe", "=1+1"]),
        Head("tags", "multi-label", ["nan", "red"]),
        Head("place", "regression", ["x", "y"]),
    ]
    answers = np.array([[2 / 3, 1 / 3], [np.nan, np.nan], [1e-30, 1], [0.75, 0.625]])
    Predictions(heads, [answers] * 3).save(tmp_path / "out.csv")
    assert [list(row.values()) for row in read_rows(tmp_path / "out.csv")] == [
        ["banana, ripe", "0.66666667", "nan", "0.66666667|0.33333333", "0.66666667", "0.33333333"],
        [""] * 6,
        ["'=1+1", "1", "red", "1e-30|1", "1e-30", "1"],
        ["banana, ripe", "0.75", "nan|red", "0.75|0.625", "0.75", "0.625"],
    ]

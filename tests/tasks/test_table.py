import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from task2vec.errors import Task2VecError
from task2vec.tasks import open_dataset, read_table


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def saved(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return saved


@st.composite
def savings(draw, header, rows):
    """Draw one of the ways in which people and spreadsheets save these rows."""
    separator = draw(st.sampled_from(",;\t|"))
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    text = io.StringIO()
    text.write(draw(st.sampled_from(["", "\ufeff"])))
    text.write(draw(st.sampled_from(["", f"sep={separator}{newline}"])))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    blank = [""] * len(header)
    writer.writerows(draw(st.sampled_from([[], [["My data"]], [["Survey", *blank[1:]], blank]])))
    case, space = draw(st.sampled_from([str, str.upper])), draw(st.sampled_from(["", " "]))
    for row in [list(map(case, header)), *rows]:
        writer.writerow(space + cell + space for cell in row)
        writer.writerows(draw(st.sampled_from([[], [], [[]], [blank]])))
    return text.getvalue()


WORDS = st.text("ab7 0,;|\"'é猫#\n", max_size=6).map(str.strip) | st.sampled_from(["NA", "007"])


@settings(max_examples=200)
@given(st.data(), st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=6))
def test_manifest_survives_any_saving(saved, data, cells):
    rows = [(f"x{name}.png", label) for name, label in cells]
    dataset = open_dataset(saved(data.draw(savings(["path", "label"], rows))))
    assert list(zip(dataset.row_names, dataset.column("label"), strict=True)) == rows


@given(st.data(), st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=6), st.sampled_from(".,"))
def test_numbers_survive_any_saving(saved, data, values, mark):
    rows = [(repr(value).replace(".", mark), f"0{mark}5") for value in values]
    table = read_table(saved(data.draw(savings(["x", "y"], rows))))
    assert table.numbers("x").tolist() == values


@settings(max_examples=200)
@given(st.text('a1.,;\t"\n\r \0', max_size=40) | st.binary(max_size=20))
def test_any_file_is_read_or_refused_in_one_line(saved, content):
    try:
        table = read_table(saved(content))
        assert all(len(table.numbers(name)) == len(table) for name in table.names)
    except Task2VecError as error:
        assert "table.csv" in str(error)
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\r1,a\r2,b",
        "x,y,\n1,a,\n2,b,\n",
        "x,y\n1,a,\n2,b,\n",
        ",x,y\n0,1,a\n1,2,b\n",
        'x, y\n1, "a"\n   \n2, "b"\n',
        "x,y\n1,a\nx,y\n2,b\n",
        "```csv\nx,y\n1,a\n2,b\n```\n",
        "Exported,2024\nx,y\n1,a\n2,b\n",
        "Birds, by site\n\nx,y\n1,a\n2,b\n",
        "Birds, by site\nx;y\n1,0;a\n2,0;b\n",
        "# made, somehow\nx,y\n1,a\n# and\n2,b\n",
    ],
)
def test_untidy_file_gives_the_clean_table(saved, text):
    table = read_table(saved(text))
    assert table.names == ["x", "y"]
    assert (table.numbers("x").tolist(), table.text("y").tolist()) == ([1, 2], ["a", "b"])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "0,5", "", "NA"], [1.234, 0.5, np.nan, np.nan]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["\uff15\uff0e\uff11", "1\u2019000"], [5.1, 1000]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1\u00a0234,5", "\u22122", "+1E3"], [1234.5, -2, 1000]),
    ],
)
def test_spellings_of_numbers(saved, cells, numbers):
    table = read_table(saved("x;y\n" + "".join(f"{cell};a\n" for cell in cells)))
    np.testing.assert_array_equal(table.numbers("x"), numbers)
    assert table.is_numeric("x")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('x,y\n\n1,a\n"1,234",b\n', "line 4: .*could be 1234 or 1.234"),
        ("x;y\n1.234;0,5\n", "line 2: .*could be 1234 or 1.234"),
        ("x;y\n1,5;a\n2.5;b\n3,5;c\n", "line 3: .*'2.5'"),
        ("x,y\n1,a\ninf,b\n", "line 3: .*'inf'"),
        ("x,y\n1,a\n2,b,c\n3,d\n", "line 3: the header has 2 cells and this row 3"),
        ('x,y\n1,a\n2,"b\n3,c\n', "line 3: a quote is not closed"),
        ("x,y\n10²,a\n", "line 2: .*'10²'"),
        ("x,y\ncm,name\n1,a\n", "line 2: .*'cm'"),
        ("x,x\n1,2\n", "two columns named 'x'"),
        ("x,y\n1,é\n".encode("cp1252"), "not UTF-8"),
        ("x,y\n1,a\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_fault_is_named(saved, text, message):
    with pytest.raises(Task2VecError, match=message):
        read_table(saved(text)).numbers("x")


@pytest.mark.parametrize("text", ["x,y z\n\nNA,a\n1,b\n", "x,y\r\r\na,b\r\r\nc,7\r\r\n"])
def test_first_row_of_words_is_not_taken_for_the_header(saved, text):
    table = read_table(saved(text))
    assert (table.names[0], len(table)) == ("x", 2)


def test_one_slip_does_not_turn_numbers_into_categories(saved):
    table = read_table(saved("x,y\n" + "1.5,a\n" * 20 + "1.o,2\n"))
    assert (table.is_numeric("x"), table.is_numeric("y")) == (True, False)


def test_cells_of_several_lines_survive_in_a_long_file(saved):
    notes = [f"a\n{row}" if row % 1000 == 0 else f"b{row}" for row in range(10_500)]
    lines = (f'{row},"{note}"\n' for row, note in enumerate(notes))
    table = read_table(saved("n,note\n" + "".join(lines)))
    assert table.text("note").tolist() == notes
    assert table.numbers("n").tolist() == list(range(10_500))

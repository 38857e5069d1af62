import gzip
import io

import numpy as np
import pandas as pd
import pytest

from forecastlab.data import limits
from forecastlab.data.table import Table
from forecastlab.data.table.detect import files
from forecastlab.errors import UserError


def after_header(text, line):
    return text.replace("\n", f"\n{line}\n", 1)


SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", "   "),
    "padding": lambda text: text.replace(",", " , "),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Sales, by store\n\n" + text,
    "padded title": lambda text: "Sales,,\n,,\n" + text,
    "export details": lambda text: "Exported,2024-03-01\nRows,80\n" + text,
    "comment": lambda text: "# in euros; net\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "groups above the names": lambda text: "Where,When,What\n" + text,
    "units": lambda text: after_header(text, ",,m3/s"),
    "empty rows": lambda text: after_header(text, ",,\n\n  ") + "\n,,\n",
    "empty columns": lambda text: "".join(f",{line},\n" for line in text.splitlines()),
    "trailing separators below the names": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "names as words": lambda text: text.replace("unique_id,ds,y", " Unique ID ,DS,Y "),
    "totals and a source": lambda text: text + "Total,,96000\n\nSource: the tills\n",
    "quotes": lambda text: "".join('"' + line.replace(",", '", "') + '"\n' for line in text.splitlines()),
    "row numbers": lambda text: "".join(f"{n or ''},{line}\n" for n, line in enumerate(text.splitlines())),
    "no names": lambda text: text.partition("\n")[2],
}


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("change", SAVED_AS)
def test_a_file_as_people_save_it_equals_the_clean_one(read, sales, monkeypatch, change, large):
    if large:
        monkeypatch.setattr(files, "_LARGE_BYTES", 0)
    panel = read(SAVED_AS[change](sales.to_csv(index=False)))
    np.testing.assert_array_equal(panel.target.T.ravel(), sales.y)
    assert (panel.ids, panel.clock.label(39)) == (("north", "south"), "2024-02-09")


@pytest.mark.parametrize("name", ["a.tsv", "a.csv.gz", "a.zip", "a.csv.bz2", "a.csv.xz", "a.parquet", "a.xlsx"])
def test_every_kind_of_file_gives_the_same_panel(read, sales, tmp_path, name):
    path = tmp_path / name
    writer = {".parquet": sales.to_parquet, ".xlsx": sales.to_excel}.get(path.suffix, sales.to_csv)
    writer(path, index=False, **{"sep": "\t"} if name == "a.tsv" else {})
    assert Table(path=str(path)).load().fingerprint == read(sales).fingerprint


def test_dataframes_give_the_same_panel_and_stay_as_they_were(read, sales):
    before, clean = sales.copy(), read(sales).fingerprint
    for frame in (
        sales,
        sales.set_index(["unique_id", "ds"]),
        sales.sample(frac=1, random_state=0),
        sales.astype({"unique_id": "category", "y": "Float64"}),
        sales.astype(object),
        sales.assign(ds=sales.ds.dt.date),
        sales.assign(ds=sales.ds.dt.to_period("D")),
        sales.pivot(index="ds", columns="unique_id", values="y").rename_axis(None),
        sales.pivot(index="unique_id", columns="ds", values="y"),
    ):
        assert Table().read_frame(frame).fingerprint == clean
    pd.testing.assert_frame_equal(sales, before)


def test_a_workbook_is_read_from_the_sheet_that_holds_a_table(sales, tmp_path):
    path = str(tmp_path / "book.xlsx")
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Made in March"]}).to_excel(book, sheet_name="Notes", index=False)
        sales.to_excel(book, sheet_name="Now", index=False, startrow=2, startcol=1)
        sales.assign(y=[1.234, 567] * 40).to_excel(book, sheet_name="Plan", index=False)
    panel = Table(path=path).load()
    assert panel.target[0, 0] == sales.y[0]
    assert "data.sheet" in str(panel.warnings[0])
    assert Table(path=path, sheet="plan").load().target[:2, 0].tolist() == [1.234, 567]
    with pytest.raises(UserError, match="Notes, Now, Plan"):
        Table(path=path, sheet="Other").load()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_not_guessed(read, sales, encoding):
    content = sales.replace("north", "Köln").to_csv(index=False).encode(encoding)
    with pytest.raises(UserError, match=r"data\.encoding"):
        read(content)
    assert read(content, encoding=encoding).ids[0] == "Köln"


@pytest.mark.parametrize("encoding", ["utf-8", "UTF8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_does_not_hide_the_quotes_of_the_first_name(read, sales, encoding):
    text = "\ufeff" + sales.to_csv(index=False).replace("unique_id", '"shop, city"')
    assert read(text.encode(encoding), encoding=encoding, id="shop, city").ids == ("north", "south")


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("north,2024-03-01,1,234.5", "line 82"),
        ('north,2024-03-01,"5\nnorth,2024-03-02,6', "quote"),
        ("north,2024-03-01,about 5", "'about 5' in line 82"),
        ("north,2024-02-30,5", "'2024-02-30' in line 82"),
        ("north,,5", "line 82"),
        (",2024-03-01,5", "line 82"),
    ],
)
def test_a_faulty_line_is_named(read, sales, monkeypatch, line, message, large):
    if large:
        monkeypatch.setattr(files, "_LARGE_BYTES", 0)
    with pytest.raises(UserError, match=message):
        read(sales.to_csv(index=False) + line + "\n")


@pytest.mark.parametrize("row", [0, 1, 2])
@pytest.mark.parametrize("cells", ["north,soon,5", "north,2024-13-01,5", "north,2024-01-45,about 5"])
def test_a_faulty_early_row_is_not_taken_for_a_title(read, sales, row, cells):
    lines = sales.to_csv(index=False).splitlines()
    lines[row + 1] = cells
    with pytest.raises(UserError, match=f"line {row + 2}"):
        read("\n".join(lines))


def test_a_first_row_of_numbers_is_names_only_if_it_is_unlike_the_rest(read):
    assert read("773869,767541\n64.5,67\n62,68.5\n").ids == ("773869", "767541")
    assert read("1.5,2\n3,4.5\n5,6\n").rows == 3
    doubtful = "10,2,1\n5,3,8\n9,1,4\n"
    assert "data.header=0" in str(read(doubtful).warnings[0])
    assert (read(doubtful, header=0).rows, read(doubtful, header=1).warnings) == (3, ())


def test_a_single_column_keeps_its_decimal_commas(read):
    assert read("load\n1,5\n2\n3,25\n").target[:, 0].tolist() == [1.5, 2, 3.25]


def test_an_empty_row_without_a_time_column_is_asked_about(read):
    text = "a,b\n1.5,2\n,\n3,4\n"
    with pytest.raises(UserError, match=r"data\.empty_rows"):
        read(text)
    assert [read(text, empty_rows=choice).rows for choice in ("skip", "gap")] == [2, 3]
    assert Table().read_frame(pd.read_csv(io.StringIO(text))).rows == 3


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.zip", "a.csv.xz", "a.parquet", "a.xlsx", "a.xls"])
@pytest.mark.parametrize(
    "content", [b"", b"ds,y\n", b"\x00\x01PK\xff", gzip.compress(b"ds,y\n1,2\n" * 99, mtime=0)[:30]]
)
def test_an_empty_or_broken_file_gets_a_message(write, name, content):
    with pytest.raises(UserError, match=name):
        Table(path=write(content, name)).load()


def test_the_size_limit_counts_unpacked_bytes(write, sales, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1500)
    packed = gzip.compress(sales.to_csv(index=False).encode())
    assert len(packed) < 1500
    with pytest.raises(UserError, match="limit of 1,500 bytes"):
        Table(path=write(packed, "a.csv.gz")).load()

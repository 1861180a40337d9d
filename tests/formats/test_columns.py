"""A specimen's other columns, tables of groups, encodings, spreadsheets and large tables."""

from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

from fewmark import FewmarkError, Scheme, Specimen, read, write
from fewmark.formats import columns
from fewmark.formats.groups import Covariates

SPECIMENS = [Specimen(f"{number}.jpg", np.eye(2), Scheme.numbered(2)) for number in (1, 2, 3)]
TABLES = {
    "wide": '"",Taxon,Animal,mass,x1,y1,x2,y2\n1,mel,a7,3.5,1,2,3,4\n2,mel,b9,4,5,6,7,9\n',
    "long": '"",Taxon,Animal,mass,landmark,x,y\n1,mel,a7,3.5,1,1,2\n2,mel,a7,,2,3,4\n'
    "3,mel,b9,4,1,5,6\n4,mel,b9,4,2,7,9\n",
    "rows": "Taxon,Animal,mass,x,y\nmel,a7,3.5,1,2\nmel,a7,3.5,3,4\nmel,b9,4,5,6\nmel,b9,4,7,9\n",
    "morphologika": "[individuals]\n2\n[landmarks]\n2\n[dimensions]\n2\n[names]\na7\nb9\n[labels]\nTaxon mass\n"
    "[labelvalues]\nmel 3.5\nmel 4\n[rawpoints]\n1 2\n3 4\n5 6\n7 9\n",
}


def first_column(path, specimens):
    known = Covariates(specimens, path)
    return known.column(known.titles[0])


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("ending", [".csv", ".json", ".mrk.json"])
def test_other_columns_go_through_convert(cli, put, tmp_path, kind, ending):
    assert cli("convert", put("in.txt", TABLES[kind]), "-o", tmp_path / f"out{ending}").code == 0
    assert [(one.name, one.attributes) for one in read(tmp_path / f"out{ending}")] == [
        ("a7", {"Taxon": "mel", "mass": "3.5"}),
        ("b9", {"Taxon": "mel", "mass": "4"}),
    ]


def test_what_cannot_be_kept_is_named(cli, put, tmp_path, caplog):
    result = cli("convert", put("in.csv", TABLES["wide"]), "-o", tmp_path / "out.txt")
    assert "has no place for these columns: Taxon, mass" in result.err
    read(put("in.csv", "image,landmark,x,y,depth\na,1,1,2,5\na,2,3,4,6\n"))
    assert "differ from landmark to landmark: depth" in caplog.text


def test_a_tps_id_survives_and_finds_its_group(put, tmp_path):
    text = "".join(f"LM=1\n1 {i}\nIMAGE=DSC{i}.jpg\nID=SP{i}\nVARIABLES=d=3\nCOMMENT=worn; wet\n" for i in (1, 2))
    write(read(put("a.tps", text)), tmp_path / "a.csv")
    write(specimens := read(tmp_path / "a.csv"), tmp_path / "b.tps")
    assert (tmp_path / "b.tps").read_text("utf-8") == text
    assert first_column(put("g.csv", "Catalogue,site\nSP2,hill\nSP1,dale\n"), specimens) == ["dale", "hill"]


def test_images_may_be_named_in_another_column_than_the_specimens(put):
    (specimen,) = read(put("a.csv", "id,scan,x1,y1,x2,y2\nSP1,a.png,1,2,3,4\n"), put("photos/a.png").parent)
    assert (specimen.name, specimen.attributes["ID"]) == ("a.png", "SP1")


@pytest.mark.parametrize(
    "text",
    [
        '"","Animal","sex"\n"1","3.jpg","f"\n"2","2.jpg","f"\n"3","1.jpg","m"\n',
        "id,Animal,sex\n1,3.jpg,f\n2,2.jpg,f\n3,1.jpg,m\n",
        "Unnamed: 0,sex,Animal\n1,f,3\n2,f,2\n3,m,1\n",
        "age,sex,specimen\n1,f,3\n2,f,2\n3,m,1\n",
        '"","sex"\n"3.jpg","f"\n"2.jpg","f"\n"1.jpg","m"\n',
        '"kind"\t"sex"\n"3.jpg"\t"sample"\t"f"\n"2.jpg"\t"sample"\t"f"\n"1.jpg"\t"sample"\t"m"\n',
        "Animal sex\n3 f\n2 f\n1 m\n",
    ],
)
def test_groups_are_matched_by_the_column_of_names(put, text):
    assert Covariates(SPECIMENS, put("g.csv", text)).column("Sex") == ["m", "f", "f"]


def test_a_table_of_groups_with_no_header_keeps_its_first_row(put):
    assert first_column(put("g.csv", "3.jpg,f\n2.jpg,f\n1.jpg,m\n"), SPECIMENS) == ["m", "f", "f"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"","Animal","sex"\n"1","a","f"\n"2","b","m"\n', "gives a group to none"),
        ("cage,Animal,sex\n1,3,f\n2,2,f\n3,1,m\n", "both 'cage' and 'Animal' could hold"),
    ],
)
def test_groups_are_not_guessed(put, text, message):
    with pytest.raises(FewmarkError, match=message):
        first_column(put("g.csv", text), SPECIMENS)


def test_covariates_come_from_the_table_and_from_the_labels(put, caplog):
    specimens = [replace(one, attributes={"Site": site}) for one, site in zip(SPECIMENS, ("hill", "Hill", "NA"))]
    known = Covariates(specimens, put("g.csv", "image,mass\n1,3.5\n3,4\n"))
    assert known.titles == ["mass", "Site"]
    assert (known.column("mass"), known.column("site")) == (["3.5", None, "4"], ["hill", "Hill", None])
    assert "'hill' and 'Hill' in 'site' count as different groups" in caplog.text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "image\tlandmark\tx\ty\r\nSøren€.jpg\t1\t1\t2\r\n"),
        ("a.tps", "LM=1\n1 2\nIMAGE=Søren€.jpg\n"),
        ("a.json", '{"imagePath": "Søren€.jpg", "shapes": [{"label": 1, "shape_type": "point", "points": [[1, 2]]}]}'),
    ],
)
def test_text_as_windows_saves_it(tmp_path, encoding, name, text):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert [(one.name, one.points.tolist()) for one in read(tmp_path / name)] == [("Søren€.jpg", [[1, 2]])]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_every_sheet_of_a_workbook(tmp_path, put, caplog):
    head = ["id", "x1", "y1", "x2", "y2"]
    sheets = {
        "Notes": [["by Ann"]],
        "May": [["Wings"], [], head, [17, 1.234, 2, 3, 4]],
        "June": [head, [18, 5, 6, None, None]],
    }
    specimens = read(workbook(tmp_path / "a.xlsx", **sheets))
    assert [one.name for one in specimens] == ["17", "18"] and specimens[0].origin.endswith("sheet May, line 4")
    assert_array_equal(specimens, [[[1.234, 2], [3, 4]], [[5, 6], [np.nan, np.nan]]])
    assert "without landmarks: Notes" in caplog.text
    assert first_column(workbook(tmp_path / "g.xlsx", g=[["Wing", "sex"], [18, "f"]]), specimens) == [None, "f"]
    with pytest.raises(FewmarkError, match="cannot be opened as a spreadsheet"):
        read(put("b.xlsx", "id,x1\n"))


LONG = """Wings
image,landmark,x,y,radius,status,sex
"a,b",2,0.1,1e-3,,ok,f
"a,b",1,NA,,1,check,f
'=c,1,5,6,2,ok,
'=c,2,7,8,2,ok,m
"""


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        LONG.replace("\n", "\r\n") + "\r\n",
        LONG.replace("\n'=c,1", "\n,,,,,,\n\n# remark\n'=c,1"),
        LONG.replace("a,b", "a\nb"),
        LONG.replace(",m\n", ', "m"\n'),
        LONG.replace("0.1", '"0,1"'),
        LONG.replace("0.1", "inf"),
        LONG.replace(",5,6,", ",5,,"),
    ],
)
def test_large_tables_are_read_as_small_ones_are(put, monkeypatch, text):
    def outcome():
        try:
            return repr(read(put("a.csv", text)))
        except FewmarkError as error:
            return str(error)

    small = outcome()
    monkeypatch.setattr(columns, "ARROW_BYTES", 0)
    if text.split() == LONG.split() and "a\nb" not in text:
        monkeypatch.delattr(columns.Sheet, "blocks")
    assert outcome() == small


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,scale,unit\na,0,0,50,px/mm\na,100,0,50,px/mm\n",
        "image,x,y,Scale (pixels per mm)\na,0,0,50\na,100,0,50\n",
        "id,scale,unit,x1,y1,x2,y2\na,50,Pixels/mm,0,0,100,0\n",
    ],
)
def test_a_scale_in_pixels_per_millimetre_is_turned_over(put, text):
    (specimen,) = read(put("a.csv", text))
    assert (specimen.physical_points()[1, 0], specimen.unit) == (2, "mm")


def test_a_name_copied_with_a_no_break_space_keeps_its_group(put):
    specimens = [replace(one, name=f"wing {one.name}") for one in SPECIMENS]
    assert first_column(put("g.csv", "id,sex\nwing 1,m\nwing\xa02,f\nwing 3,f\n"), specimens) == ["m", "f", "f"]


def test_a_first_column_of_scales_is_not_taken_for_names(put):
    specimens = read(put("a.csv", "scale,x1,y1,x2,y2\n0.5,1,2,3,5\n0.25,1,2,3,6\n"))
    assert [(one.name, one.scale) for one in specimens] == [("a-1", 0.5), ("a-2", 0.25)]

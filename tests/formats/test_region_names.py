import pytest

from ngcellboost.errors import InputError
from ngcellboost.formats.regions import Region, read_names


def terminology(folder, root, inner, header="identifier;parent_identifier;name;abbreviation"):
    path = folder / "terminology.csv"
    path.write_text(f"{header}\n{root};;Root;root\n{inner};{root};Hippocampus;HPF\n", encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("root", "inner"),
    [
        ("1000", "1089"),
        ("MBA:1000", "MBA:1089"),
        ("1000.0", "1089.0"),
        ("1000,00", "1089,00"),
        ("1,000", "1,089"),
        ("1.000", "1.089"),
        ("1 000", "1\N{NO-BREAK SPACE}089"),
        ("1.000E+03", "1.089e3"),
    ],
)
def test_ids_are_read_as_spreadsheets_write_them(tmp_path, root, inner):
    path = terminology(tmp_path, root, inner, "Identifier;Parent Identifier;Name;Abbreviation")
    assert read_names(path) == {
        1000: Region(1000, "root", "Root"),
        1089: Region(1089, "HPF", "Hippocampus", 1000),
    }


@pytest.mark.parametrize(
    ("inner", "cause"),
    [
        ("3.13E+08", "rounded"),
        ("8.000", "may be 8 or 8000"),
        ("8.5", "not an id"),
        ("-8", "not an id"),
        ("", "not an id"),
    ],
)
def test_an_id_in_doubt_is_refused_with_its_line(tmp_path, inner, cause):
    with pytest.raises(InputError, match=f"In line 3 .* {cause}"):
        read_names(terminology(tmp_path, "997", inner))

import contextlib
from math import inf

import numpy as np
import pytest

from jaxsaxs import InputError, pka
from tests.test_damaged_files import damaged

CLEAN = "pdb,chain,residue,number,pKa\n1ubq,A,ASP,21,3.1\n1ubq,A,HIS,68A,<5.5\n"
EXPECTED = [("1ubq", "A", "ASP", "21", 3.1, 3.1), ("1ubq", "A", "HIS", "68A", -inf, 5.5)]
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", ",,\r\n") + ",,,,,,\r\n\x1a",
    "european": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "caption": "Table 2: residue pKa values\n\n" + CLEAN.replace(",", "\t"),
    "aligned": "# " + CLEAN.replace(",", " \t ").replace("\n1", "\n# unsure\n  1"),
    "markdown": "|pdb|chain|residue|pKa|\n|-|-|-|-|\n"
    "| 1ubq | A | Asp-21 | 3.1 |\n|1ubq|A|H68a|≤5.5|",
    "quoted": '"Expt. pKa","Note","Res ID","Res Name","Chain","PDB ID"\n'
    '"3,1","a, ""b""\nc","21","Aspartate","A","1ubq"\n"< 5,5","","68A","hip","A" ,"1ubq"\n',
    "pandas": ",PDB,chain,aa,resid,icode,pKa (exp),pKa (calc),bound\n"
    "0,1ubq,A,D,2.1E+01,,3.1 ± 0.1,4,\n1,1ubq,A,H,68.0,A,5.5,6,<\n",
    "joined": CLEAN.replace("3.1\n", "3.1\n" + CLEAN.split()[0] + "\n1ubq,A,GLU,16,n.d.\n"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_alike_however_it_was_saved(table, text):
    assert [row[2:] for row in table(text).rows] == EXPECTED


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("Lys 5,>10.4", ("LYS", "5", 10.4, inf)),
        ("ASP -2,3.5–4", ("ASP", "-2", 3.5, 4)),
        ("7,~6 (0.2)", ("", "7", 6, 6)),
        ("N-terminus,7.9", ("N-term", "", 7.9, 7.9)),
        ("C- 76,−0.5", ("C-term", "76", -0.5, -0.5)),
        ("C-76,8", ("CYS", "76", 8, 8)),
    ],
)
def test_residues_and_values_as_people_write_them(table, cells, expected):
    assert table(f"residue,pKa\n{cells}").rows[0][4:] == expected


def test_rows_without_a_value_are_named(table):
    assert table(SAVED["joined"]).warnings[0].endswith("left out: 4.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no line has the titles"),
        ("residue,shift\nD21,1", "no line has the titles"),
        ("residue,pKa,exp pKa\nD21,1,2", "'pKa' and 'exp pKa'"),
        ("residue,pKa\nD21,3,1", "line 2: 3 cells under 2 titles"),
        ("residue pKa error\nD21 0.1", "line 2: 2 cells under 3 titles"),
        ('residue,pKa,note\nD21,3,"open\nD22,4,\n', "line 2: a quote"),
        ("residue,pKa\nD21,04.Mai", "line 2: '04.Mai' is no pKa"),
        ("residue,pKa\nD21,999", "outside"),
        ("residue,pKa,bound\nD21,<3,>", "contradict"),
        ("residue,pKa,bound\nD21,3,yes", "no kind of bound"),
        ("residue,type,pKa\nD21,acid,3", "'acid', under 'type'"),
        ("residue,number,pKa\nD21,22,3", "both 21 and 22"),
        ("residue,pKa\nAla21,3", "ALA does not titrate"),
        ("residue,pKa\nAsp,3", "no residue number"),
        ("residue,pKa\nD21,", "no row has"),
        ("residue,pKa\n" + 10_001 * "D1,3\n", "limit of 10,000"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_unclear_is_named(table, text, cause):
    with pytest.raises(InputError, match=cause):
        table(text)


def test_where_chooses_rows(table):
    assert [row.line for row in table(CLEAN, where={"Residue": "his"}).rows] == [3]
    with pytest.raises(InputError, match="'class'"):
        table(CLEAN, where={"class": "Main"})


def test_a_damaged_table_gives_sound_rows_or_an_input_error(tmp_path):
    rng, path, rows = np.random.default_rng(0), tmp_path / "table.csv", []
    for text in 30 * list(SAVED.values()):
        path.write_bytes(damaged(text.encode(), rng))
        with contextlib.suppress(InputError):
            rows += pka.read_measurements(path).rows
    assert rows
    assert all(row.low <= row.high and np.isfinite(row[-2:]).any() for row in rows)

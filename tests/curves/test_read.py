import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxsaxs as jx

Q = np.linspace(0.01, 0.4, 40).round(4)
INTENSITY = (100 / (1 + (20 * Q) ** 2 / 3)).round(3)  # synthetic, with Rg 20 Å
SIGMA = np.full(40, 0.25)


def rows(separator=" ", q=Q, columns=(INTENSITY, SIGMA)):
    return [separator.join(f"{x:.4e}" for x in row) for row in zip(q, *columns, strict=True)]


def text(lines):
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("curves") / "curve.dat"

    def read_content(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return jx.read_curve(path, **options)

    return read_content


SAME = {
    "plain": text(rows()),
    "titles and footer": text(["Sample 3", "40", "0.5 mg/ml lysozyme", *rows("\t"), "", "by: me"]),
    "comments and blanks": text([*rows()[:9], "", "# detector 2", ",,", *rows()[9:]]),
    "commas": text(["q,I,sigma", *rows(", ")]),
    "quoted": text(f'"{row}",' for row in rows('","')),
    "decimal commas": text(rows(";")).replace(".", ","),
    "decimal commas and tabs": text(rows("\t")).replace(".", ","),
    "fortran": text(rows()).replace("e", "D"),
    "windows": "\ufeff" + "\r\n".join(rows()) + "\x1a",
    "old mac": "\r".join(rows()),
    "latin-1": b"20 \xb0C\n" + text(rows()).encode(),
    "descending": text(rows()[::-1]),
}


@pytest.mark.parametrize("kind", SAME)
def test_ways_of_saving_give_the_same_numbers(read, kind):
    curve = read(SAME[kind], q_unit="A")
    np.testing.assert_allclose([curve.q, curve.intensity, curve.sigma], [Q, INTENSITY, SIGMA])


def test_unusable_rows_are_dropped_and_counted_but_negative_intensities_stay(read):
    curve = read(text(["0 0 0", *rows(), "0.41 nan 1", "0.42 1 -1", "0.43 -2 1"]), q_unit="A")
    assert (len(curve.q), curve.origin.n_dropped, curve.intensity[-1]) == (41, 3, -2)


REFUSED = {
    "no rows of numbers": "",
    "2 columns": text(rows(columns=[INTENSITY])),
    "4 columns": text(rows(columns=[INTENSITY, SIGMA, SIGMA])),
    "line 6: '0.055 1O 2'": text([*rows()[:5], "0.055 1O 2", *rows()[5:]]),
    "line 41: '0.41 3.5'": text([*rows(), "0.41 3.5"]),
    "line 1: '0.005,n/a,0.2'": text(["0.005,n/a,0.2", *rows(",")]),
    "line 41: q turns back": text(2 * rows()),
    "counts rows": text(rows(q=np.arange(40), columns=[Q, INTENSITY])),
    "does not stand above": text(rows(columns=[INTENSITY, 1.01 * INTENSITY])),
    "titled q, sigma, I": text(["q sigma I", *rows(columns=[SIGMA, INTENSITY])]),
    "error above zero": text(rows(columns=[INTENSITY, 0 * SIGMA])),
    "neutrons": text(["# SANS in D2O", *rows()]),
    "not a plain text": text(rows()).encode("utf-16"),
    "limit of 20,000": text(f"{q} 5 1" for q in np.linspace(0.01, 0.5, 20_001)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_not_understood_is_refused(read, message):
    with pytest.raises(jx.InputError, match=message):
        read(REFUSED[message], q_unit="A")


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("# q (1/nm)", "nm"),
        ("s, nm^-1", "nm"),
        ("q[nm-1]", "nm"),
        ("q (Å⁻¹)", "A"),
        ("q(1/A)", "A"),
    ],
)
def test_the_header_gives_the_unit(read, header, unit):
    curve = read(text([header, *rows(q=Q * (10 if unit == "nm" else 1))]))
    assert (curve.origin.q_unit, curve.origin.q_unit_basis) == (unit, "header")
    np.testing.assert_allclose(curve.q, Q)


@pytest.mark.parametrize(
    ("header", "rg"), [("", None), ("hnRNP A-1, run 1/a", None), ("", 63), ("q (1/nm)", 20)]
)
def test_an_unclear_or_contradicted_unit_is_asked_for(read, header, rg):
    with pytest.raises(jx.InputError, match="--q-unit"):
        read(text([header, *rows()]), expected_rg=rg)


# The unit of each measured curve, and its Rg in Å to within a few per cent.
MEASURED = {
    "Hst5": ("nm", 13.8),
    "RS": ("A", 12.6),
    "Sic1": ("A", 30),
    "A1": ("nm", 27),
    "aSyn": ("nm", 36),
    "GHR-ICD": ("nm", 60),
    "Tau": ("nm", 65),
    "THB_C2": ("A", 19),
    "Ubq2": ("A", 22),
    "TIA1": ("nm", 27),
    "Ubq4": ("A", 32),
    "GS0": ("A", 32),
}


@pytest.mark.parametrize("name", MEASURED)
def test_guinier_rg_finds_the_unit_or_asks_but_is_never_wrong(data, name):
    unit, rg = MEASURED[name]
    path = data / f"curves/{name}.dat"
    for factor in (0.7, 1, 1.4):
        assert jx.read_curve(path, expected_rg=factor * rg).origin.q_unit == unit
    for factor in np.geomspace(0.3, 3, 15):
        with contextlib.suppress(jx.InputError):
            assert jx.read_curve(path, expected_rg=factor * rg).origin.q_unit == unit


def test_beamline_files_are_read_right_or_refused(data):
    read_right = 0
    for line in (data / "formats/expected.tsv").read_text().splitlines()[1:]:
        name, count, unit, _, last_q, _, _ = line.split("\t")
        try:
            curve = jx.read_curve(data / "formats" / name, q_unit=unit[2:])
        except jx.InputError:
            continue
        assert int(count) in (len(curve.q), len(curve.q) + curve.origin.n_dropped), name
        in_file = curve.q[-1] * (10 if unit == "1/nm" else 1)
        assert in_file == pytest.approx(float(last_q), rel=2e-3), name
        read_right += 1
    assert read_right >= 20


@settings(max_examples=200)
@given(at=st.integers(0, 1300), cut=st.integers(0, 400), junk=st.binary(max_size=12))
def test_damage_gives_a_sound_curve_or_a_message(read, at, cut, junk):
    clean = text(rows()).encode()
    with contextlib.suppress(jx.InputError):
        curve = read(clean[:at] + junk + clean[at + cut :], expected_rg=20)
        assert np.all(np.diff(curve.q) >= 0)

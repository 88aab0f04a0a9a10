import json
import re
from pathlib import Path

import gemmi
import numpy as np
import pytest

from jaxsaxs import InputError, pka

STORED = Path(__file__).with_name("stored_version_1")


@pytest.fixture(scope="module")
def predictor():
    return pka.read_predictor(STORED)


@pytest.fixture(scope="module")
def ubiquitin(structures):
    return re.findall(r"ATOM  .*\n", (structures / "1ubq.pdb").read_text())


@pytest.fixture
def predict(predictor, tmp_path):
    def from_lines(lines, name="changed.pdb"):
        (tmp_path / name).write_text("".join(lines))
        protein = pka.read_protein(tmp_path / name)
        found = {f"{x.residue} {x.chain}{x.number}": x.pka for x in predictor.predict(protein)}
        return found, " ".join(protein.warnings)

    return from_lines


def test_a_stored_model_gives_what_its_equation_says(structures, predict, ubiquitin):
    """Asp21 of ubiquitin, from the numbers in the file and the manual's definitions."""
    record = json.loads((STORED / "model.json").read_text())
    cutoffs, exponents, charges, offsets = record["parameters"].values()
    classes = {
        "backbone N": r"(?!PRO)\w+ N",
        "backbone O": r"\w+ O",
        "side-chain NH": "ASN ND2|GLN NE2",
        "side-chain amide O": "ASN OD1|GLN OE1",
        "hydroxyl O": "(SER|THR|TYR) O.+",
        "carboxyl O": "(ASP|GLU) O.+",
        "cation N": "(LYS|ARG) N.+",
        "imidazole N": "HIS N.+",
    }
    names = [f"{line[17:20]} {line[12:16].strip()}" for line in ubiquitin]
    names[0] = "LYS NZ"  # the N-terminus; the other is out of reach
    numbers = np.array([int(line[22:26]) for line in ubiquitin])
    positions = np.array([line[30:54].split() for line in ubiquitin], float)
    sites = positions[(numbers == 21) & np.isin(names, ["ASP OD1", "ASP OD2"])]
    burial = np.sum(np.linalg.norm(positions - sites.mean(0), axis=1) < 12) / (0.058 * 7238.229)
    r = np.maximum(np.linalg.norm(positions[:, None] - sites, axis=2).min(axis=1), 2.5)
    q = np.array([sum(charges[x] for x in classes if re.fullmatch(classes[x], n)) for n in names])

    def weight(r, block):
        return np.maximum(1 - (r / cutoffs[block]) ** 2, 0) ** 2 * (2 * burial) ** exponents[block]

    def mean_charge(name):
        sign, model_pka = {"ASP": (-1, 4), "GLU": (-1, 4.4), "HIS": (1, 6.3)}.get(name[:3], (1, 12))
        return sign / (1 + 10 ** (sign * (4 - model_pka)))

    partners = {}
    for at in np.argsort(-r):  # so that each group's nearest site stays
        if re.fullmatch("(ASP|GLU) O.+|(LYS|ARG|HIS) N.+", names[at]) and numbers[at] != 21:
            partners[numbers[at]] = mean_charge(names[at]) * weight(r[at], "pair")
    near = weight(r, "near") * (numbers != 21)
    sums = {
        "near(q/r^4)": near @ (q / r**4),
        "near(q)": near @ q,
        "near(-g_i/r)": near @ (1 / r),
        "pair(g_k)": sum(partners.values()),
    }
    expected = 4 + offsets["ASP"] + sum(k * sums[term] for term, k in record["terms"].items())
    assert predict(ubiquitin)[0]["ASP A21"] == pytest.approx(expected, abs=1e-4)


def moved(line, by):
    return f"{line[:30]}{float(line[30:38]) + by:8.3f}{line[38:]}"


def test_the_form_of_a_file_changes_no_pka(structures, predict, ubiquitin):
    clean, _ = predict(ubiquitin)
    assert len(clean) == 26
    structure = gemmi.read_structure(str(structures / "1ubq.pdb"))
    structure.setup_entities()
    assert predict(structure.make_mmcif_document().as_string(), "a.cif")[0] == pytest.approx(clean)

    hydrogens = [f"{x[:12]} H  {moved(x, 1)[16:76]} H\n" for x in ubiquitin]
    forms = {
        "hydrogens": [
            x + h * (x[12:16] == " N  ") for x, h in zip(ubiquitin, hydrogens, strict=True)
        ],
        "alternates": [f"{x[:16]}A{x[17:]}{x[:16]}B{moved(x, 0.7)[17:]}" for x in ubiquitin],
        "force field": [
            x.replace("HIS", "HSE").replace("OXT", "OT2")[:54] + "\n" for x in ubiquitin
        ],
        "shifted": [moved(x, 40) for x in ubiquitin],
    }
    for name, lines in forms.items():
        assert predict(lines)[0] == pytest.approx(clean, abs=1e-4), name
    second = [moved(x, 0.9 * (at % 2)) for at, x in enumerate(ubiquitin)]
    found, notes = predict(["MODEL 1\n", *ubiquitin, "ENDMDL\nMODEL 2\n", *second, "ENDMDL\n"])
    assert found == clean
    assert "first model" in notes


def test_insertion_codes_and_chains_tell_residues_apart(predict, ubiquitin):
    clean, _ = predict(ubiquitin)
    other = [moved(x, 90).replace(" A  21 ", " A  20A").replace(" A ", " B ") for x in ubiquitin]
    found, _ = predict([*ubiquitin, "TER\n", *other])
    assert len(found) == 2 * len(clean)
    assert found["ASP B20A"] == pytest.approx(clean["ASP A21"], abs=1e-4)


def test_a_missing_side_chain_is_named(predict, ubiquitin):
    found, notes = predict([x for x in ubiquitin if x[12:26] != " NZ  LYS A  48"])
    assert len(found) == 25
    assert "LYS A48 lacks NZ" in notes


def test_a_metal_lowers_the_pka_of_an_acid(predict, ubiquitin):
    oxygen = next(x for x in ubiquitin if x[12:26] == " OE1 GLU A  16")
    zinc = f"HETATM  999 ZN    ZN A 101    {moved(oxygen, 2.1)[30:76]}ZN\n"
    found, notes = predict([*ubiquitin, zinc])
    assert found["GLU A16"] < predict(ubiquitin)[0]["GLU A16"] - 0.1
    assert "Zn" in notes


def test_disulfides_do_not_titrate_and_doubts_are_noted(predictor, structures):
    found = predictor._replace(shift_range=(-1, 1)).predict(
        pka.read_protein(structures / "4lzt.pdb")
    )
    assert not [x for x in found if x.residue == "CYS"]
    assert all(("fitted to 0 ARG" in x.note) == (x.residue == "ARG") for x in found)
    held = [abs(x.pka - x.null) for x in found if "measured range" in x.note]
    assert held == pytest.approx(len(held) * [1])
    assert max(abs(x.pka - x.null) for x in found) == pytest.approx(max(held))


def test_what_is_no_all_atom_protein_is_refused(predict, ubiquitin):
    with pytest.raises(InputError, match="beads"):
        predict([x for x in ubiquitin if x[12:16] == " CA "])
    with pytest.raises(InputError, match="not a structure file"):
        predict(ubiquitin, "a.txt")
    with pytest.raises(InputError, match="no titrating group"):
        predict([x for x in ubiquitin if 43 <= int(x[22:26]) <= 47][1:])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 1', '"format_version": 2', "newer"),
        ("pKa model", "result", "not a pKa model"),
        ("near(q)", "near(z)", "cannot be read"),
        ('"ARG": 0.0', '"ARG": NaN', "NaN"),
    ],
)
def test_a_changed_model_file_is_refused(tmp_path, old, new, cause):
    (tmp_path / "model.json").write_text((STORED / "model.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        pka.read_predictor(tmp_path)

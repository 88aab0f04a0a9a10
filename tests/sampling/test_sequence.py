import pytest

import jaxsaxs as jx


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "protein.fasta").write_bytes(text.encode())
        return jx.read_sequence(tmp_path / "protein.fasta")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "DSHAKRHHGYKRKF",
        ">Hst5 | Å\ndshakrh\nHGYKRKF*\n\n",
        "\ufeff>x\r\n; a comment\r\n  DSHAKRHHGY KRKF\r\n",
        "   1 dshakrhhgy\n  11 krkf\n",
    ],
)
def test_ways_of_saving_give_the_same_sequence(read, text):
    assert read(text) == "DSHAKRHHGYKRKF"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">x\nDSHA\nKRXH\n", "line 3: 'X', at position 7"),
        (">x\nDSHA\n>y\nKRH\n", "line 3: a second record"),
        ("DS-HA", "'-', at position 3"),
        ("DSHA*\nKR", r"'\*', at position 5"),
        ("Ala Gly Ser Lys", "one-letter codes"),
        (">x\n", "0 residues"),
        (5001 * "A", "5001 residues"),
    ],
)
def test_faults_name_their_place(read, text, message):
    with pytest.raises(jx.InputError, match=message):
        read(text)

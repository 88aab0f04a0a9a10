import pytest

from jaxsaxs import pka


@pytest.fixture(scope="session")
def default():
    """The features and shifts of 1,000 default values without noise."""
    made = pka.simulate("default", 1000)
    return pka.features(made.surroundings), made.shifts


@pytest.fixture(scope="session")
def default_fits(default):
    return pka.fit_all(*default)


@pytest.fixture(scope="session")
def structures(data):
    return data / "pka/structures"


@pytest.fixture(scope="session")
def eq6_bits():
    return "11 10 00 00 00 11 10 11 10 00 | 10 11 11 10"


@pytest.fixture
def table(tmp_path):
    """Reads a table that has this text."""

    def read(text, **options):
        (tmp_path / "table.csv").write_text(text, "utf-8", newline="")
        return pka.read_measurements(tmp_path / "table.csv", **options)

    return read

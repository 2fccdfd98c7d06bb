from pathlib import Path

import pytest

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """Other people's logs and circuits, which are not part of this repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("the real logs are not beside this checkout")
    return REAL_DATA

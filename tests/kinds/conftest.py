import pytest
from kinds.table import DATA, NEW


@pytest.fixture(autouse=True)
def in_a_folder_with_the_data(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.getbasetemp() / "kinds"
    if not folder.exists():
        folder.mkdir()
        DATA.write_parquet(folder / "d.parquet")
        NEW.write_parquet(folder / "new.parquet")
    monkeypatch.chdir(folder)

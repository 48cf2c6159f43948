import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
LAYERS = [ROOT / folder for folder in SETUPTOOLS["package-dir"].values()]


def test_every_folder_of_source_is_a_package():
    folders = {file.parent for layer in LAYERS for file in layer.rglob("*.py")}
    assert [folder for folder in folders if not (folder / "__init__.py").exists()] == []


def test_the_wheel_holds_every_data_file():
    shipped = {".py", ".pyc", *(Path(glob).suffix for glob in SETUPTOOLS["package-data"]["*"])}
    files = [file for layer in LAYERS for file in layer.rglob("[!.]*") if file.is_file()]
    assert [file for file in files if file.suffix not in shipped] == []

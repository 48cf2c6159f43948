import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
LAYERS = [ROOT / folder for folder in SETUPTOOLS["package-dir"].values()]


def test_the_wheel_holds_every_package():
    folders = {file.parent.relative_to(ROOT) for layer in LAYERS for file in layer.rglob("*.py")}
    assert {".".join(["urlsift", *folder.parts]) for folder in folders} == {*SETUPTOOLS["packages"]}


def test_the_wheel_holds_every_data_file():
    shipped = {".py", ".pyc", *(Path(glob).suffix for glob in SETUPTOOLS["package-data"]["*"])}
    files = [file for layer in LAYERS for file in layer.rglob("[!.]*") if file.is_file()]
    assert [file for file in files if file.suffix not in shipped] == []

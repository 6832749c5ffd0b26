"""The other tests run from the checkout, so only this one sees a file that the wheel leaves out."""

from pathlib import Path
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source = ROOT / "src"
    files = {path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts}

    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])

    with ZipFile(wheel) as archive:
        packed = {source / name for name in archive.namelist() if name.startswith("clawplane/")}
    assert packed == files
    assert source / "clawplane/console/static/base.css" in packed

"""These tests use mpiwatch as a developer does: installed, and then moved."""
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def installed(prefix: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    if not (prefix / "cmake_install.cmake").exists():
        return prefix
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(["cmake", "--install", prefix, "--prefix", folder / "first"], check=True, stdout=subprocess.DEVNULL)
    return Path(shutil.move(folder / "first", folder / "moved"))


def pkg_config(installed: Path, *options: str) -> list[str]:
    return subprocess.run(["pkg-config", *options, installed / "lib/pkgconfig/mpiwatch.pc"],
                          check=True, capture_output=True, text=True).stdout.split()


@pytest.fixture(scope="session")
def link_flags(installed: Path) -> list[str]:
    return pkg_config(installed, "--cflags", "--libs")


@pytest.fixture(scope="session")
def version(installed: Path) -> str:
    return pkg_config(installed, "--modversion")[0]

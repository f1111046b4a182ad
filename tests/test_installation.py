"""The package as a user gets it: built, installed into a new environment, and run from another folder."""

import os
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.tiny import MINILM, SMOL

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
UV = sys.executable, "-m", "uv", "--system-certs", "pip"
SMALL = ["--think-in", "en,de,ru", "--max-questions", "2", "--samples", "2"]
SMALL += ["--max-thinking-tokens", "8", "--max-answer-tokens", "6", "--answer-prefix", "My pick is the"]
USERS_PROGRAM = """
import lotinterp as lot

store = lot.open_store("run")
reveal_type(lot.geometry(store))
reveal_type(lot.extract_answer("B", kind="choice"))
lot.write_report(3)
"""


def run(*command, cwd, status=0, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | variables
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def programs(dist):
    """The bin folder of an environment that holds the wheel and only what that declares."""
    # It takes gigabytes, and pytest would keep it.
    with TemporaryDirectory() as folder:
        venv.create(folder)
        install(Path(folder, "bin"), *dist.glob("*.whl"))
        yield Path(folder, "bin")


def install(programs, *arguments):
    run(*UV, "install", "--python", programs / "python", *arguments, cwd=programs)


def check_quickstart(programs, folder, *flags, **variables):
    printed = run(programs / "lotinterp", "run", "quickstart", *flags, cwd=folder, **variables).stdout
    report = folder / printed.strip()
    assert "Quickstart: thinking language and answer diversity" in report.read_text(encoding="utf-8")
    tables = {name: pd.read_csv(report.parent / "tables" / f"{name}.csv") for name in ("distances", "diversity")}
    assert tables["distances"].set_index("language")["distance"]["ru"] > 0
    assert 0 < tables["diversity"].set_index("set")["similarity"]["de"] <= 100


def test_the_wheel_holds_the_whole_package_and_nothing_else(dist):
    with zipfile.ZipFile(*dist.glob("*.whl")) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = [path for path in (ROOT / "lotinterp").rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert held == {path.relative_to(ROOT).as_posix() for path in files}


def test_the_wheel_runs_the_quickstart(programs, tmp_path):
    check_quickstart(programs, tmp_path, *SMALL)


@pytest.mark.thorough
def test_mypy_sees_the_types_in_a_users_project(programs, tmp_path):
    (tmp_path / "mine.py").write_text(USERS_PROGRAM)
    command = sys.executable, "-m", "mypy", "--python-executable", programs / "python", "mine.py"
    geometry, answer, mistake, _ = run(*command, cwd=tmp_path, status=1).stdout.splitlines()
    assert geometry.endswith('"lotinterp.analysis.geometry.Geometry"')
    assert answer.endswith('"str | None"')
    assert 'Argument 1 to "write_report" has incompatible type "int"' in mistake


def test_a_missing_engine_is_named_with_its_install_line(programs, tiny_folder, tmp_path):
    (tmp_path / "prompts.txt").write_text("Why?\n")
    arguments = "generate", "prompts.txt", "--model", tiny_folder, "--out", "run", "--engine", "vllm"
    assert "pip install '.[vllm]'" in run(programs / "lotinterp", *arguments, cwd=tmp_path, status=2).stderr


@pytest.mark.thorough
def test_an_install_from_git_runs_the_quickstart_offline(programs, dist, tmp_path, tmp_path_factory):
    with tarfile.open(*dist.glob("*.tar.gz")) as sdist:
        sdist.extractall(unpacked := tmp_path_factory.mktemp("repository"), filter="data")
    (repository,) = unpacked.iterdir()
    author = "-c", "user.name=Test", "-c", "user.email=test@example.org"
    for arguments in (["init"], ["add", "."], ["commit", "--message", "All"]):
        run("git", *author, *arguments, cwd=repository)
    run(*UV, "uninstall", "--python", programs / "python", "lotinterp", cwd=tmp_path)
    install(programs, f"git+{repository.as_uri()}")
    # Plain transformers and sentence-transformers warm the cache, if no earlier run has.
    AutoModelForCausalLM.from_pretrained(SMOL), AutoTokenizer.from_pretrained(SMOL), SentenceTransformer(MINILM)
    check_quickstart(programs, tmp_path, *SMALL, HF_HUB_OFFLINE="1")

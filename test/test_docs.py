"""The manual's examples run, its links lead somewhere, and its tables match the code."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import topo_motion as tm
from topo_motion.cli.main import main
from topo_motion.motion.settings import OPTIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    tm.write_bag(tm.simulate_laps(datum=(59.35, 18.07)), folder / "laps")
    tm.learn(folder / "laps").save(folder / "track.topo")
    return folder


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=lambda p: p.stem
)
def test_examples_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "here"))
    names = {}
    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        for command in re.findall(r"^\$ topo-motion (.*)", code, re.MULTILINE):
            assert main(shlex.split(command, comments=True)) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", text_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    assert all(f"docs/{page.name}" in text_of(PAGES[0]) for page in PAGES[1:])


def test_every_option_is_described():
    assert all(f"`{name}`" in text_of(ROOT / "docs/python.md") for name in OPTIONS)


def test_quoted_errors_are_in_the_source():
    source = " ".join(text_of(path) for path in (ROOT / "topo_motion").rglob("*.py"))
    source = re.sub(r'"\s+f?"', "", source)  # joins a message that spans lines
    rows = re.findall(r"^\| (`[a-z].*?) \|", text_of(ROOT / "docs/errors.md"), re.MULTILINE)
    quotes = [quote for row in rows for quote in re.findall("`(.*?)`", row)]
    assert len(quotes) > 30
    assert [quote for quote in quotes if quote not in source] == []


def test_the_method_lists_every_constant_of_the_fit():
    rows = re.findall(
        r"^\| `(\w+)` \| `(.*?)` \|.*`([\w/]+\.py)` \|$", text_of(ROOT / "docs/method.md"), re.M
    )
    in_source = [
        (name, value, file)
        for file in {file for *_, file in rows}
        for name, value in re.findall(
            r"^_?([A-Z_]+) = ([\d(].*?)  #", text_of(ROOT / "topo_motion" / file), re.M
        )
        if name not in ("DAY", "PROBES_PER_THREAD")
    ]
    assert len(rows) > 50 and sorted(rows) == sorted(in_source)

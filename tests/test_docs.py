"""The manual's links and commands exist, and its reference is whole. `e2e/test_manual.py` runs them."""

import ast
import re
from pathlib import Path

import pytest
import typer

import gangline
from docs.generate import REFERENCE, pages, source
from gangline.cli import app

ROOT = Path(__file__).parents[1]
INDEX = ROOT / "docs/README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
COMMANDS = typer.main.get_command(app).commands
GIVE_REASONS = (
    "client",
    "dispatch",
    "controller",
    "kinds",
    "health",
    "lifecycle",
    "queues",
    "scheduling",
    "model",
)


@pytest.fixture(params=PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def page(request):
    return request.param


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)}


def named_on(name):
    """What a page of the reference has in code type."""
    return set(re.findall(r"`([^`\s]+)[^`]*`", (REFERENCE / name).read_text()))


def test_every_link_and_example_leads_to_a_file(page):
    text = page.read_text()
    targets = [page.parent / each for each in re.findall(r"\]\((?!http|#)([^)#]+)", text)]
    targets += [ROOT / each for each in re.findall(r"(?<![\w/])examples/[\w/-]+\.\w+", text)]
    assert [each for each in targets if not each.exists()] == []


def test_every_link_to_a_section_finds_its_heading(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(file, to) for file, to in links if to not in anchors(page.parent / file if file else page)] == []


def test_every_command_exists_with_the_flags_that_it_is_given(page):
    for name, rest in re.findall(
        r"(?:^|`|\$ |\$\(|bin/)gangline ([a-z]+)([^`|#\n]*)", page.read_text(), re.MULTILINE
    ):
        rest = rest.partition(" -- ")[0]
        known = {"--help", *(flag for each in COMMANDS[name].params for flag in each.opts)}
        assert set(re.findall(r"(?<![\w=-])--?[a-zA-Z][\w-]*", rest)) <= known, f"gangline {name}{rest}"


def test_the_index_lists_every_page():
    index, manual = INDEX.read_text(), {*INDEX.parent.rglob("*.md")} - {INDEX}
    assert [each for each in manual if f"({each.relative_to(INDEX.parent)})" not in index] == []


def test_the_generated_pages_are_current():
    stale = [name for name, text in pages().items() if (REFERENCE / name).read_text() != text]
    assert stale == [], "run `make reference`"


def test_every_flag_is_under_its_command():
    sections = dict(each.split("\n", 1) for each in (REFERENCE / "commands.md").read_text().split("\n## "))
    flags = [(name, each.opts[0]) for name, command in COMMANDS.items() for each in command.params]
    missing = [
        (name, flag)
        for name, flag in flags
        if flag[0] == "-" and not re.search(f"`{flag}[` ]", sections[name])
    ]
    assert (len(flags) > 100, missing) == (True, [])


def test_every_key_and_metric_in_the_source_is_on_its_page():
    text = "".join(each.read_text() for each in Path(gangline.__file__).parent.rglob("*.py"))
    keys = set(re.findall(r'"(gangline\.dev/[a-z-]+)"', text))
    assert (len(keys) > 30, keys - named_on("keys.md")) == (True, set())
    metrics = set(re.findall(r'(?:"gangline_|\b_gauge\(\s*")([a-z_]+)"', text))
    listed = {each.removeprefix("gangline_").removesuffix("_total") for each in named_on("metrics.md")}
    assert (len(metrics) > 10, metrics - listed) == (True, set())


def test_every_reason_in_the_source_is_on_its_page_and_no_other():
    """A reason is a string in CamelCase, so each such string must be one or be known to be something else."""
    words, names = set(), set()
    for node in (each for package in GIVE_REASONS for each in source.nodes(package)):
        match node:
            case ast.Constant(str(word)) if re.fullmatch(r"([A-Z]+[a-z0-9]+)+", word):
                words.add(word)
            case ast.ClassDef(name=name):
                names.add(name)
            case ast.Call(ast.Name("Resource" | "Column" | "built_in"), arguments):
                names |= {each.value for each in arguments if isinstance(each, ast.Constant)}
    reasons = {
        name for section in source.meanings("reasons").values() for row in section for name in row.split()
    }
    unknown = words - names - reasons - set(source.meanings("not_reasons").split())
    assert unknown == set(), "add each to reasons.yaml or not_reasons.yaml, in docs/generate/meanings"
    assert (reasons - words, reasons - named_on("reasons.md")) == (set(), set())

"""Runs the snippets of the README and the docs, as docs/testing.md describes."""

import argparse
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLISHED = {
    "ssd_mobilenet_v1.tflite": "models/ssd_mobilenet_v1_uint8.tflite",
    "deeplabv3.tflite": "models/deeplabv3_257_f32.tflite",
    "soundstream_encoder.tflite": "models/lyra_encoder_mixed.tflite",
    "grace_hopper.bmp": "inputs/grace_hopper.bmp",
}
"""The files that a reader of the walkthroughs downloads, and where the shared material has them."""
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    """Each fenced block's language, the file that it stands for if any, and its text."""
    for token in MarkdownIt().parse(page.read_text()):
        if token.type == "fence":
            title = re.search(r'title="(.+)"', token.info)
            yield token.info.partition(" ")[0], title and title[1], token.content


@each_page
def test_snippets_run_and_print_what_they_show(page, python, tmp_path, request):
    for name, published in PUBLISHED.items() if page.name == "walkthroughs.md" else ():
        (tmp_path / name).symlink_to(request.getfixturevalue("shared") / published)
    script, expected = [], []
    for language, file, text in blocks(page):
        if file:
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_text(text)
        elif language == "python":
            script.append(text)
            expected += re.findall(r"# prints (.+)", text)
        elif language == "console":
            for line in text.replace("\\\n", "").splitlines():
                if line.startswith("$ "):
                    script.append(f"__import__('subprocess').run({line[2:]!r}, shell=True, check=True)")
                else:
                    expected.append(line)
    if script:
        (tmp_path / "page.py").write_text("\n".join(script))
        printed = iter(" ".join(line.split()) for line in python("-u", "page.py").splitlines())
        for line in expected:
            assert " ".join(line.split()) in printed, "it is missing, or out of order"


class ArgumentsAccepted(Exception):
    """Stops a benchmark before it measures."""


@each_page
def test_shell_blocks_are_accepted(page, monkeypatch):
    """These install things or measure for minutes, so each goes only as far as reading its arguments."""

    def parse_and_stop(parser):
        _, unknown = parser.parse_known_args()
        assert not unknown
        raise ArgumentsAccepted

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    for language, _, text in blocks(page):
        assert language in ("python", "console", "sh", "text", "toml", "json"), "nothing would check this block"
        for line in text.replace("\\\n", "").splitlines() if language == "sh" else ():
            match shlex.split(line, comments=True):
                case ["make", *arguments]:
                    subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True, capture_output=True)
                case ["python", script, *_] if script.endswith(".py") and "import torch" in (ROOT / script).read_text():
                    pass  # PyTorch is too large to install for this
                case ["python", script, *arguments] if script.endswith(".py"):
                    monkeypatch.setattr("sys.argv", [script, *arguments])
                    with pytest.raises(ArgumentsAccepted):
                        runpy.run_path(str(ROOT / script), run_name="__main__")


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r'(?:href|src)="([^"#:]+)["#]', MarkdownIt().render(page.read_text())):
        assert (page.parent / target).exists()


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []

"""Which folder of csrc/ may include which, and that the build leaves no source out."""

import re
from collections import Counter
from pathlib import Path

import pytest

from buildtools import DESCRIPTION, ROOT

CSRC = ROOT / "csrc"
LAYERS = ("kernels", "ops")
ENGINES = {"segments", "reduce", "sort"}
FOLDERS = sorted(
    f"{layer}/{path.name}" for layer in LAYERS for path in (CSRC / layer).iterdir() if path.is_dir()
)


def includes_of(source):
    """The files of csrc/ that `source` names, as paths from csrc/."""
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), re.MULTILINE):
        if (source.parent / name).exists():
            yield (source.parent / name).resolve().relative_to(CSRC)
        elif Path(name).parts[0] in (*LAYERS, "units"):
            yield Path(name)


def allowed_in(folder):
    layer, family = folder.split("/")
    families = {"common", family}
    if family not in ("common", *ENGINES):
        families |= ENGINES
    return {(each, name) for each in {"kernels", layer} for name in families}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_includes_only_itself_and_what_is_shared(folder):
    forbidden = [
        f"{source.relative_to(CSRC)} includes {included}"
        for source in sorted((CSRC / folder).rglob("*.*"))
        for included in includes_of(source)
        if included.parts[:2] not in allowed_in(folder)
    ]
    assert not forbidden, "\n".join(forbidden)


def is_source(path):
    return path.suffix in (".cpp", ".cu")


def compiled_with(source):
    yield source
    for included in filter(is_source, includes_of(CSRC / source)):
        yield from compiled_with(included)


def test_every_source_is_compiled_exactly_once():
    patterns = [DESCRIPTION["host_sources"], *DESCRIPTION["cuda_sources"]]
    units = [path.relative_to(CSRC) for pattern in patterns for path in ROOT.glob(pattern)]
    compiled = Counter(source for unit in units for source in compiled_with(unit))
    assert compiled == {path.relative_to(CSRC): 1 for path in CSRC.rglob("*") if is_source(path)}

import re
import runpy
from pathlib import Path

from npuemu.cli.operators import OPERATORS

GALLERY = Path(__file__).parents[2] / "traces"


def test_the_gallery_shows_what_its_script_draws():
    entries = runpy.run_path(str(GALLERY / "draw.py"))["ENTRIES"]
    page = (GALLERY / "README.md").read_text("utf-8")
    shown = re.findall(r"!\[.*\]\((.*)\.png\)", page)
    assert shown == ["buffering", *entries]
    assert entries.keys() == OPERATORS.keys()
    assert sorted(shown) == sorted(path.stem for path in GALLERY.glob("*.png"))
    for name, entry in entries.items():
        assert f"`npuemu op {name} {entry.options}".strip() + "`" in page

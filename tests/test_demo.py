import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import cv2
import matplotlib.font_manager  # noqa: F401 (builds the font cache, of which the demo would otherwise tell on stderr)
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

from npuemu.ops import resize_bilinear

DEMO = Path(__file__).parents[1] / "examples" / "demo.py"
NAMES = ["even-bands", "uneven-bands", "single-rows"]


def run_demo(folder):
    return subprocess.run([sys.executable, DEMO, folder], capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_the_demo_compares_three_tilings_and_writes_what_it_says(tmp_path):
    folder = tmp_path / "[bold] demo"
    done = run_demo(folder)
    assert (done.returncode, done.stderr) == (0, "")

    assert re.search(r"\s+".join(NAMES), done.stdout)
    even, uneven, single = map(float, re.search(r"time" + r"\s+([\d.]+) us" * 3, done.stdout).groups())
    assert min(uneven, single) > 1.3 * even

    expected = {"resized.png", *(name + suffix for name in NAMES for suffix in (".png", ".perfetto.json"))}
    assert {path.name for path in folder.iterdir()} == expected
    assert all(str(folder / name) in done.stdout for name in expected)
    for name in NAMES:
        events = json.loads((folder / f"{name}.perfetto.json").read_text())["traceEvents"]
        assert any(event["name"] == "gather" for event in events)
        with Image.open(folder / f"{name}.png") as timeline:
            assert np.asarray(timeline).std() > 0

    with get_sample_data("grace_hopper.jpg") as file, Image.open(folder / "resized.png") as resized:
        opencv = cv2.resize(np.array(Image.open(file)), (614, 720), interpolation=cv2.INTER_LINEAR)
        assert np.abs(np.asarray(resized, int) - opencv).max() <= 1


def test_one_wrong_value_stops_the_demo():
    demo = runpy.run_path(str(DEMO))
    photograph = np.zeros((4, 4, 3), np.uint8)
    pixels = resize_bilinear.reference(photograph, demo["OUTPUT_SIZE"])
    pixels[5, 5, 1] = 1
    with pytest.raises(SystemExit, match="broken: 1 of 1326240 values differ"):
        demo["verify"](photograph, [demo["Result"]("broken", None, None, pixels)])


def test_a_folder_that_cannot_be_made_gets_one_message(tmp_path):
    (tmp_path / "taken").write_text("")
    done = run_demo(tmp_path / "taken")
    assert done.returncode == 2
    assert "cannot make the folder" in done.stderr
    assert "Traceback" not in done.stderr

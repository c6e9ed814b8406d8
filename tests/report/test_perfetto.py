import json
from collections import defaultdict
from itertools import pairwise

import pytest
import sample_launches as samples

import npuemu


def events_of(launch, tmp_path):
    npuemu.save_perfetto(launch, tmp_path / "trace.json")
    return json.loads((tmp_path / "trace.json").read_text())["traceEvents"]


def span(event):
    start = round(event["ts"] * 1000)
    return start, start + round(event["dur"] * 1000)


@pytest.mark.parametrize("sample", [lambda: samples.doubling(50, 3), samples.hanging, samples.mixed, samples.empty])
def test_every_track_is_named_and_no_slices_overlap(sample, tmp_path):
    launch = sample()
    events = events_of(launch, tmp_path)
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X" and event["cat"] != "launch":
            tracks[event["pid"], event["tid"]].append(span(event))
    assert tracks
    described = {(event["name"], event["pid"], event["tid"]) for event in events if event["ph"] == "M"}
    for (pid, tid), spans in tracks.items():
        assert {("thread_name", pid, tid), ("thread_sort_index", pid, tid), ("process_name", pid, pid)} <= described
        assert all(first[0] <= first[1] <= second[0] for first, second in pairwise(spans))
    assert sum("start_cycle" in event.get("args", ()) for event in events) == launch.instructions


def test_an_instruction_has_its_line_its_bytes_and_microseconds(tmp_path):
    launch = samples.doubling(blocks=1, tiles=1, tile=1024)
    load, store = (event for event in events_of(launch, tmp_path) if event["name"] == "data_copy")
    assert load["args"]["code"].startswith("asc.data_copy(loaded")
    assert load["args"]["source"].startswith(f"{samples.__file__}:")
    assert load["args"]["bytes"] == store["args"]["bytes"] == 4096
    assert store["ts"] + store["dur"] == pytest.approx(store["args"]["end_cycle"] / 1850, abs=0.001)


def test_an_arrow_goes_forward_from_each_set_to_its_wait(tmp_path):
    launch = samples.doubling()
    events = events_of(launch, tmp_path)
    sets = {event["bind_id"]: event for event in events if event.get("flow_out")}
    arrivals = [event for event in events if event.get("flow_in")]
    assert len(arrivals) == len(sets) == sum(event["name"].startswith("wait_flag") for event in events) > 0
    for arrival in arrivals:
        source = sets[arrival["bind_id"]]
        assert source["name"].startswith("set_flag")
        assert source["ts"] < arrival["ts"]
        assert source["pid"] == arrival["pid"]
        assert source["tid"] != arrival["tid"]

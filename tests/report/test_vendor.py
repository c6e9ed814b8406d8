import csv
import dataclasses
import io
import json
import re
from collections import Counter, defaultdict
from itertools import pairwise

import pytest
import sample_launches as samples

from npuemu.calibration.msprof import read_measurements
from npuemu.isa.instruction import Kind
from npuemu.report.vendor import NAMES, vendor_files, write_text

MHZ = 1850


def texts(launch):
    return {name: "".join(text()) for name, text in vendor_files(launch).items()}


def table(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture(scope="module")
def doubling():
    launch = samples.doubling(blocks=3, tiles=4, tile=1024)
    return launch, texts(launch)


@pytest.fixture(scope="module")
def mixed():
    launch = samples.mixed(blocks=2)
    return launch, texts(launch)


def test_cores_have_the_simulators_names(doubling, mixed):
    def folders(files):
        assert all(re.fullmatch(NAMES, name) for name in files)
        return sorted({name.split("/")[1] for name in files if name.count("/") == 2})

    assert folders(doubling[1]) == ["core0.veccore0", "core0.veccore1", "core1.veccore0"]
    assert folders(mixed[1]) == [f"core{n}.{core}" for n in (0, 1) for core in ("cubecore0", "veccore0", "veccore1")]
    events = json.loads(mixed[1]["simulator/trace.json"])["traceEvents"]
    orders = {e["pid"]: (e["tid"], e["args"]["sort_index"]) for e in events if e["name"] == "process_sort_index"}
    assert [orders[f"core1.{core}"] for core in ("cubecore0", "veccore0", "veccore1")] == [("NA", n) for n in (4, 5, 6)]


def test_insight_would_import_every_trace(mixed):
    for name, text in mixed[1].items():
        if name.endswith(".json"):
            assert text.index('"profilingType":"op"') < text.index("[")
            trace = json.loads(text)
            assert (trace["displayTimeUnit"], trace["schemaVersion"]) == (
                "ns",
                2 if name == "simulator/trace.json" else 1,
            )
            for event in trace["traceEvents"]:
                assert round(event.get("ts", 0), 3) == event.get("ts", 0)
                if event["ph"] in "XBE":
                    assert {"pc_addr", "code", "detail"} <= event["args"].keys()
                    assert {type(value) for value in event["args"].values()} == {str}


def test_the_trace_of_all_cores_has_every_copy_and_pairs_every_flag(doubling):
    launch, files = doubling
    events = json.loads(files["simulator/trace.json"])["traceEvents"]
    loads = [event for event in events if event["ph"] == "X" and event["tid"] == "MTE2"]
    assert Counter(event["pid"] for event in loads) == {"core0.veccore0": 4, "core0.veccore1": 4, "core1.veccore0": 4}
    assert {(event["cname"], event["args"]["process_bytes"]) for event in loads} == {("thread_state_iowait", "4096")}
    assert loads[0]["args"]["code"].startswith(f"{samples.__file__}:")
    ends = [event["ts"] + event["dur"] for event in events if event["ph"] == "X"]
    assert max(ends) == pytest.approx(launch.duration_us, abs=0.005)

    pairs, tracks = defaultdict(dict), defaultdict(list)
    for event in events:
        if "id" in event:
            pairs[event["id"]][event["name"], event["ph"]] = event
        if event["ph"] in "BE":
            tracks[event["pid"], event["tid"]].append(event)
    assert len(pairs) == (launch.trace.rows["kind"] == Kind.WAIT).sum()
    for name, pair in pairs.items():
        raised, awaited = pair["SET_FLAG", "B"], pair["WAIT_FLAG", "E"]
        assert re.fullmatch(rf"{raised['pid']}_\d+", name)
        assert raised["args"]["detail"] == awaited["args"]["detail"]
        assert pair["flow", "s"]["ts"] == raised["ts"] < awaited["ts"] == pair["flow", "t"]["ts"]
        assert pair["flow", "s"]["cat"] == pair["flow", "t"]["cat"] == f"{raised['tid']}To{awaited['tid']}"
    assert "PIPE:VEC,TRIGGERPIPE:MTE3,FLAGID:0," in {pair["SET_FLAG", "B"]["args"]["detail"] for pair in pairs.values()}
    for track in tracks.values():
        assert "".join(event["ph"] for event in track) == "BE" * (len(track) // 2)
        assert all(first["ts"] <= second["ts"] for first, second in pairwise(track))


def test_in_a_cores_trace_overlapping_instructions_take_further_lanes(doubling):
    events = json.loads(doubling[1]["simulator/core0.veccore1/trace.json"])["traceEvents"]
    processes = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert processes == {10: "SCALAR", 30: "VECTOR", 60: "MTE2", 70: "MTE3", 100: "ALL"}
    threads = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert threads[60, 2] == "MTE2_2"
    lanes = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            lanes[event["pid"], event["tid"]].append((round(event["ts"] * 1000), round(event["dur"] * 1000)))
    assert lanes.keys() == threads.keys()
    assert all(start + length <= after for lane in lanes.values() for (start, length), (after, _) in pairwise(lane))
    assert {event["dur"] for event in events if event["name"] in ("SET_FLAG", "BAR")} == {0.001}
    flows = [event for event in events if event["name"] == "flow"]
    assert {type(flow[key]) for flow in flows for key in ("id", "pid", "tid")} == {str}
    assert Counter(flow["ph"] for flow in flows) == dict.fromkeys("st", sum(e["name"] == "WAIT_FLAG" for e in events))


def test_the_tables_count_overlaps_twice_in_cycles_and_once_in_running_time(doubling):
    launch, files = doubling
    by_instruction, by_line = (files[f"simulator/core0.veccore0/core0.veccore0_{w}_exe.csv"] for w in ("instr", "code"))
    assert by_instruction.startswith("instr,addr,pipe,call_count,cycles,running_time(us),detail\n")
    assert by_line.startswith("code,call_count,cycles,running_time(us)\n")
    assert all(line.endswith('"') for line in by_instruction.splitlines()[1:])
    for rows in map(table, (by_instruction, by_line)):
        assert [int(row["cycles"]) for row in rows] == sorted((int(row["cycles"]) for row in rows), reverse=True)
    assert len({row["addr"] for row in table(by_instruction)}) == len(table(by_instruction))

    (load,) = (row for row in table(by_instruction) if (row["instr"], row["pipe"]) == ("data_copy", "MTE2"))
    rows, (run,) = launch.trace.rows, (n for n, run in enumerate(launch.trace.runs) if run.core == 0)
    loads = rows[(rows["run"] == run) & (rows["pipe"] == 1) & (rows["kind"] == Kind.WORK)]
    assert (int(load["call_count"]), int(load["cycles"])) == (4, round(sum(loads["end"] - loads["start"])))
    assert float(load["running_time(us)"]) == pytest.approx(launch.trace.runs[run].busy[1] / MHZ, abs=1e-5)
    assert float(load["running_time(us)"]) < int(load["cycles"]) / MHZ
    site = launch.trace.sites[loads["site"][0]]
    (line,) = (row for row in table(by_line) if row["code"] == f"{site.file}:{site.line}")
    assert (line["call_count"], line["cycles"]) == (load["call_count"], load["cycles"])


@pytest.mark.parametrize(
    "sample",
    [lambda: samples.doubling(blocks=50, tiles=1), lambda: samples.mixed(2), lambda: samples.doubling(trace="totals")],
)
def test_the_reader_of_real_profiles_finds_the_launch_in_ours(sample, tmp_path):
    launch = sample()
    for name, text in vendor_files(launch).items():
        if "/" not in name:
            write_text(text, tmp_path / name)
    (read,) = read_measurements([tmp_path])
    assert (read.name, read.block_dim, read.clock_mhz) == (launch.kernel, launch.block_dim, MHZ)
    assert read.duration_us == pytest.approx(launch.duration_us, abs=1e-6)
    busy = {pipe: use.time_us for pipe, use in launch.pipes.items() if use.time_us}
    assert {pipe: time for pipe, time in read.pipe_times(launch.chip).items() if time} == pytest.approx(busy, abs=1e-5)


def test_what_a_core_lacks_or_the_model_leaves_out_is_na(doubling, mixed):
    (basic,) = table(mixed[1]["OpBasicInfo.csv"])
    assert [basic[key] for key in ("Op Type", "Block Dim", "Mix Block Dim", "Pid")] == ["mix", "2", "4", "NA"]
    assert [table(doubling[1]["OpBasicInfo.csv"])[0][key] for key in ("Op Type", "Mix Block Dim")] == ["vector", "NA"]
    rows = table(mixed[1]["PipeUtilization.csv"])
    assert [(r["block_id"], r["sub_block_id"]) for r in rows] == [
        (b, c) for b in "01" for c in ("cube0", "vector0", "vector1")
    ]
    cube, vector = rows[:2]
    assert len(cube) == 48
    assert {value for key, value in cube.items() if key.startswith("aiv") or "icache" in key or "dual" in key} == {"NA"}
    assert float(vector["aiv_mte2_active_bw(GB/s)"]) == pytest.approx(
        4 * 512 / float(vector["aiv_mte2_time(us)"]) / 1e3, 1e-4
    )
    assert float(cube["aic_mte2_ratio"]) == pytest.approx(
        float(cube["aic_mte2_time(us)"]) / float(cube["aic_time(us)"]), 1e-4
    )


def test_the_users_text_stays_text(doubling):
    launch, _ = doubling
    nasty = '=HYPERLINK("x"),\n[é]'
    sites = [site._replace(file=nasty).kept(["@SUM(1),\n"] * 999) for site in launch.trace.sites]
    files = texts(dataclasses.replace(launch, kernel=nasty, trace=dataclasses.replace(launch.trace, sites=sites)))
    assert table(files["OpBasicInfo.csv"])[0]["Op Name"] == "'" + nasty
    folder = "simulator/core0.veccore0/"
    assert all(row["code"].startswith(f"'{nasty}:") for row in table(files[f"{folder}core0.veccore0_code_exe.csv"]))
    assert "'@SUM(1)," in {row["detail"] for row in table(files[f"{folder}core0.veccore0_instr_exe.csv"])}
    events = json.loads(files[f"{folder}trace.json"])["traceEvents"]
    assert next(event for event in events if event["name"] == "data_copy")["args"]["code"].startswith(nasty)


@pytest.mark.parametrize("sample", [samples.hanging, samples.signalling, samples.empty])
def test_unusual_launches_give_whole_files(sample):
    launch = sample()
    events = json.loads(texts(launch)["simulator/trace.json"])["traceEvents"]
    assert sum(event["ph"] in "XB" and event["name"] != "scalar work" for event in events) == launch.instructions

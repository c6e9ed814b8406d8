import os
import sys
from pathlib import Path
from types import ModuleType

import pytest

import npuemu
from npuemu.cli.alias import asc_alias

OURS = os.path.dirname(npuemu.__file__)


def test_the_summary_follows_the_scripts_output_and_no_file_is_written(cli, script):
    status, out, err = cli("run", script("fill[2](z, 64); print('sum', z.sum())"))
    assert (status, err) == (0, "")
    assert out.startswith("sum 448.0\nfill[2] on Ascend910B1")
    assert os.listdir() == ["s.py"]


def test_a_script_sees_what_python_would_give_it(cli):
    Path("sub").mkdir()
    Path("sub/s.py").write_bytes(
        b"\xef\xbb\xbfimport os, sys, __main__\r\nos.chdir('sub')\r\n"
        b"print(__name__, __main__.__file__ == __file__, __file__, sys.path[0], sys.argv)\r\n"
    )
    before = sys.argv, sys.path, sys.modules["__main__"], os.getcwd()
    status, out, _ = cli("run", "./sub/s.py", "--json", "j.json", "--", "--chip", "--", "a b")
    folder = Path("sub").resolve()
    assert status == 0
    assert (
        out == f"__main__ True {folder}/s.py {folder} ['./sub/s.py', '--chip', '--', 'a b']\nno kernel was launched\n"
    )
    assert (sys.argv, sys.path, sys.modules["__main__"], os.getcwd()) == before
    assert Path("j.json").exists()


def test_asc_is_npuemus_even_where_another_is_installed_and_imported(tmp_path, monkeypatch):
    (tmp_path / "asc").mkdir()
    (tmp_path / "asc/__init__.py").write_text("raise AssertionError")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "asc", other := ModuleType("asc"))
    with asc_alias():
        import asc
        import asc.lib.runtime as rt
        from asc.runtime import config
        from asc.runtime.config import Platform

        with pytest.raises(ModuleNotFoundError, match=r"'asc\.nowhere'"):
            import asc.nowhere
    assert asc is sys.modules["npuemu.asc"]
    assert rt is sys.modules["npuemu.asc.lib.runtime"]
    assert config is sys.modules["npuemu.asc.runtime.config"]
    assert Platform is config.Platform
    assert (config.__name__, config.__spec__.name) == ("npuemu.asc.runtime.config",) * 2
    assert sys.modules["asc"] is other
    assert "asc.runtime" not in sys.modules


def test_options_override_the_scripts_platform_and_devices(cli, script, launches):
    path = script("""
        from asc.runtime import config
        config.set_platform("Model", config.Platform.Ascend910B2)
        fill[1](z, 64)
        with npuemu.Device("Ascend910B4", l2="cold", check="off") as device:
            fill[1](z, 64)
        print(device.l2, device.check, z.sum())
    """)
    assert cli("run", path, "--json", "own.json").out.startswith("cold off 448.0")
    assert [launch["chip"] for launch in launches("own.json")] == ["Ascend910B2", "Ascend910B4"]
    options = "--chip ascend910b3 --set clock_mhz=1000 --l2 keep --check strict --timing-only --json j.json"
    assert cli("run", path, *options.split()).out.startswith("keep strict 0.0")
    for launch in launches("j.json"):
        assert (launch["chip"], launch["duration_us"]) == ("Ascend910B3", launch["cycles"] / 1000)


def test_a_hang_is_one_message_with_the_users_lines(cli, script, launches):
    status, out, err = cli("run", script("fill[1](z, 64)\nhang[1]()"), "--json", "j.json")
    assert status == 1
    assert (out + err).count("error[deadlock]") == 1
    assert "s.py:18  asc.wait_flag" in err
    assert "launched at s.py:22  hang[1]()" in err
    assert "Traceback" not in err
    assert [len(launch["findings"]) for launch in launches("j.json")] == [0, 1]


def test_an_error_that_the_script_caught_still_fails(cli, script):
    status, out, _ = cli("run", script("try: hang[1]()\nexcept npuemu.KernelError: sys.exit(0)"))
    assert status == 1
    assert "error[deadlock]" in out


def test_a_warning_fails_only_when_strict(cli, script):
    path = script("fill[1](z, 12)")
    status, out, _ = cli("run", path)
    assert (status, "warning[" in out) == (0, True)
    assert cli("run", path, "--check", "strict").status == 1
    assert "warning[" not in cli("run", path, "--check", "off").out


@pytest.mark.parametrize(
    ("code", "start", "line"),
    [
        ("fill[1](z[::2], 8)", "error[usage]: ", "s.py:21  fill[1](z[::2], 8)"),
        ("npuemu.Device('Pentium')", "error[usage]: unknown chip", "s.py:21  npuemu.Device"),
        ("@asc.jit\ndef k():\n    asc.set_flag(5, 0)\nk[1]()", "error[usage]: ", "s.py:23  asc.set_flag(5, 0)"),
        ("@asc.jit\ndef k():\n    asc.inline('')\nk[1]()", "error[unsupported]: ", "s.py:23  asc.inline"),
    ],
)
def test_a_refusal_is_one_message_with_the_users_line(cli, script, code, start, line):
    status, out, err = cli("run", script(code))
    assert status == 1
    assert err.startswith(start)
    assert line in err.splitlines()[1]
    assert len(err.splitlines()) == 2
    assert "error[" not in out


def test_a_traceback_has_only_the_users_frames(cli, script, monkeypatch):
    path = script("""
        @asc.jit
        def k():
            {}["key"]
        try:
            k[1]()
        except KeyError as error:
            raise RuntimeError("outer") from error
    """)
    status, _, err = cli("run", path)
    files = [line.strip() for line in err.splitlines() if line.startswith("  File")]
    assert status == 1
    assert files == [f'File "{path}", line {place}' for place in ("26, in <module>", "24, in k", "28, in <module>")]
    monkeypatch.setenv("NPUEMU_TRACEBACK", "1")
    assert OURS in cli("run", path).err


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [
        ("sys.exit()", 0, ""),
        ("sys.exit(2)", 1, "status 2"),
        ("sys.exit('no data')", 1, "no data"),
        ("1 / 0", 1, "ZeroDivisionError"),
        ("raise BrokenPipeError('a socket of its own')", 1, "a socket"),
        ("raise KeyboardInterrupt", 130, ""),
    ],
)
def test_the_json_is_written_however_the_script_ends(cli, script, launches, code, status, said):
    outcome = cli("run", script(f"fill[1](z, 64)\n{code}"), "--json", "new/j.json")
    assert outcome.status == status
    assert said in outcome.err if said else outcome.err == ""
    assert len(launches("new/j.json")) == 1


def test_a_syntax_error_is_the_scripts(cli, script, launches):
    status, _, err = cli("run", script("def"), "--json", "j.json")
    assert (status, launches("j.json")) == (1, [])
    assert "SyntaxError" in err
    assert OURS not in err


def test_a_failed_assertion_gets_a_hint_only_without_values(cli, script):
    path = script("fill[1](z, 64); assert z[0] == 8")
    assert "computes no values" in cli("run", path, "--timing-only").err
    assert "hint" not in cli("run", path).err


def test_hundreds_of_launches_are_summed_up(cli, script, launches):
    status, out, _ = cli("run", script("for i in range(200): fill[1 + i % 2](z, 12)"), "--json", "j.json")
    assert (status, len(launches("j.json"))) == (0, 200)
    assert out.startswith("200 launches")
    assert "1 to 2" in out
    assert len(out.splitlines()) < 16


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--chip Pentium", "unknown chip"),
        ("--chip mine.toml", "no chip file"),
        ("--set clock_mhz", "KEY=VALUE"),
        ("--set clock_mhz=fast", "not a plain number"),
        ("--set clock_mhz=nan", "cannot be nan"),
        ("--set clock=5", "did you mean 'clock_mhz'"),
        ("--set vector_cores=1.5", "vector_cores"),
        ("--check loud", "invalid choice"),
        ("-D N=1", "go after `--`"),
        ("--out s.py", "not a folder"),
        ("--out s.py/below", "cannot be written"),
        ("--json .", "not a file"),
        ("--json s.py", "is also an input"),
        ("--out o --json o/trace.json", "a name that --out uses"),
        (f"--json {'n' * 300}", "too long"),
    ],
)
def test_a_wrong_command_line_runs_and_writes_nothing(cli, script, options, words):
    outcome = cli("run", script("print('ran')"), "--json", "j.json", *options.split())
    assert outcome.is_refusal(words), outcome
    assert (outcome.out, os.listdir()) == ("", ["s.py"])


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("k.ipynb", b"{}", "not a Python script"),
        ("k.py", "print(1)".encode("utf-16"), "UTF-16"),
        ("k.py", None, "No such file"),
    ],
)
def test_what_is_not_a_python_script_is_refused(cli, name, content, words):
    if content:
        Path(name).write_bytes(content)
    assert cli("run", name).is_refusal(name, words)

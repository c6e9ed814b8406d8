"""What only a real process can show."""

import os
import re
import signal
import subprocess
import sys

import npuemu

COMMAND = [sys.executable, "-m", "npuemu"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "npuemu", "--help"], **PIPES)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "chips" in done.stdout, "npuemu.cli" in imported) == (0, True, True)
    assert not imported & {"numpy", "matplotlib", "simpy", "PIL", "rich"}


def test_version(cli):
    assert cli("--version") == (0, f"npuemu {npuemu.__version__}\n", "")


def test_a_breakpoint_in_a_kernel_stops_on_the_users_line(script):
    path = script("@asc.jit\ndef k():\n    block = asc.get_block_idx() + 40\n    breakpoint()\n    block += 1\nk[2]()")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONBREAKPOINT"}
    done = subprocess.run([*COMMAND, "run", path], input="p int(block)\nc\n" * 2, env=environment, **PIPES)
    line = 24 if sys.version_info >= (3, 13) else 25  # older versions stop on the line after the call
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(f"> {path}({line})k()") == 2
    assert "(Pdb) 40" in done.stdout
    assert "(Pdb) 41" in done.stdout


def test_ctrl_c_in_a_kernel_says_where_it_was(script, tmp_path, launches):
    path = script("""
        import signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def wait():
            print("spinning", flush=True)
            while True:
                time.sleep(0.01)
        @asc.jit
        def spin():
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            wait()
        fill[1](z, 64)
        spin[2]()
    """)
    with subprocess.Popen([*COMMAND, "run", path, "--json", tmp_path / "j.json"], **PIPES) as process:
        assert process.stdout.readline() == "spinning\n"
        process.send_signal(signal.SIGINT)
        try:
            _, err = process.communicate(timeout=300)
        finally:
            process.kill()
    assert (process.returncode, len(launches(tmp_path / "j.json"))) == (130, 1)
    err = re.sub(r"(?m)^\[\d+ s\].*\n", "", err)  # progress, on a slow machine
    assert err.startswith("interrupted `spin`") and "s.py:" in err and "vector core 0" in err
    assert "Traceback" not in err


def test_a_closed_pipe_ends_quietly(script, tmp_path, launches):
    path = script("fill[1](z, 64)\nprint('x' * 100000)")
    for arguments in (["chips", "Ascend910B1"], ["run", path, "--json", tmp_path / "j.json"]):
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run([*COMMAND, *arguments], **PIPES | {"stdout": writer})
        os.close(writer)
        assert (done.returncode, done.stderr) == (141, "")
    assert len(launches(tmp_path / "j.json")) == 1


def test_a_script_may_wrap_standard_output(script):
    path = script("import io\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'utf-8')\nprint('mine')")
    done = subprocess.run([*COMMAND, "run", path], **PIPES)
    assert (done.returncode, done.stdout, done.stderr) == (0, "mine\nno kernel was launched\n", "")

"""Print the Ascend C that the real pyasc makes of each kernel that a script or an operator call launches.

    python tests/oracles/lower.py examples/add.py [script arguments]
    python tests/oracles/lower.py -c "ops.add.run(np.ones(99, 'float16'), np.ones(99, 'float16'))"

It needs pyasc, and neither CANN nor a device. `npuemu.asc` is bound to pyasc's `asc`, and launches compute
nothing, so a script ends quietly at its first failed assertion. The status is 0 only if a kernel was lowered
and none was refused.
"""

import argparse
import importlib
import importlib.abc
import importlib.util
import os
import runpy
import sys
import tempfile
import traceback
from pathlib import Path

HEADING = "// Ascend C of the kernel "


class RealAsc(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Answers an import of `npuemu.asc`, or of anything in it, with pyasc's own module."""

    def find_spec(self, name, path=None, target=None):
        return importlib.util.spec_from_loader(name, self) if f"{name}.".startswith("npuemu.asc.") else None

    def exec_module(self, module):
        sys.modules[module.__name__] = importlib.import_module(module.__name__.removeprefix("npuemu."))


def lend_tilers():
    """pyasc's `asc.lib.host` needs CANN, so ours stands in for it. It fills in pyasc's TCubeTiling too."""
    host = importlib.import_module("npuemu.asc.lib.host")
    for name in [name for name in sys.modules if f"{name}.".startswith("npuemu.asc.")]:
        del sys.modules[name]
    del sys.modules["npuemu"].asc
    sys.modules["asc.lib.host"] = importlib.import_module("asc.lib").host = host


def stop_at_ascend_c(cache):
    """Make pyasc print kernels instead of building and running them. Returns the growing list of their names."""
    # pyasc's compiler wants to find two programs, which it never gets as far as starting.
    os.environ.update(PYASC_COMPILER=sys.executable, PYASC_LINKER=sys.executable, PYASC_CACHE_DIR=cache)
    runtime, compiler, config, jit = (
        importlib.import_module(f"asc.{name}")
        for name in ("lib.runtime", "runtime.compiler", "runtime.config", "runtime.jit")
    )
    lowered = []

    class Printer(compiler.Compiler):
        def run(self, module, name):
            self.name = name
            return super().run(module, name)

        def run_compilation(self, source, *_):
            lowered.append(self.name)
            print(f"{HEADING}{self.name}, {self.options.kernel_type.name}\n{source}")
            return compiler.CompiledKernel()

    class Idle:
        def __init__(self, options):
            pass

        def run(self, *_):
            pass

    choose_platform = config.set_platform

    def set_platform(backend, soc_version=None, device_id=None, check=True):
        choose_platform(config.Backend.Model, soc_version, check=False)

    jit.JITFunction.compiler, jit.JITFunction.launcher = Printer, Idle
    config.set_platform = set_platform
    runtime.current_stream = lambda: None
    set_platform(config.Backend.Model)
    lend_tilers()
    sys.meta_path.insert(0, RealAsc())
    return lowered


def run_script(path, arguments):
    sys.argv, sys.path[0] = [path, *arguments], str(Path(path).resolve().parent)
    try:
        runpy.run_path(path, run_name="__main__")
    except AssertionError as error:
        pyasc = Path(sys.modules["asc"].__file__).parent
        if any(Path(frame.filename).is_relative_to(pyasc) for frame in traceback.extract_tb(error.__traceback__)):
            raise


def run_call(code):
    exec(code, {"np": importlib.import_module("numpy"), "ops": importlib.import_module("npuemu.ops")})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-c", dest="is_call", action="store_true", help="run Python text that has `np` and `ops`")
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not (options.is_call or Path(options.script).is_file()):
        parser.error(f"there is no file {options.script}")
    if not importlib.util.find_spec("asc"):
        parser.error("pyasc is not installed; `make test-oracles` puts it in .venv-oracles")
    with tempfile.TemporaryDirectory() as cache:
        lowered = stop_at_ascend_c(cache)
        try:
            if options.is_call:
                run_call(options.script)
            else:
                run_script(options.script, options.arguments)
        except importlib.import_module("asc.codegen.errors").CodegenError as error:
            sys.exit(f"pyasc refused a kernel {error}")
    if not lowered:
        sys.exit("no kernel was launched")


if __name__ == "__main__":
    main()

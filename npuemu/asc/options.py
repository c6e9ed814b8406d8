"""The options of `@asc.jit`. Those of pyasc's compiler that change no behaviour are accepted as they are."""

from dataclasses import dataclass, fields
from typing import Any

from npuemu.asc.runtime.config import KernelType


@dataclass
class CompileOptions:
    debug: bool = False
    strip_loc: bool = False
    verify_sync: bool = False
    print_ir_before_all: bool = False
    run_passes: bool = True
    kernel_type: KernelType | None = None
    opt_level: int = 3
    auto_sync: bool = True
    auto_sync_log: str = ""
    bisheng_options: tuple[str, ...] | None = None
    always_compile: bool = False
    matmul_cube_only: bool = False
    insert_sync: bool | None = None


@dataclass
class CodegenOptions:
    capture_exceptions: bool = True
    ir_multithreading: bool = True


@dataclass
class LaunchOptions:
    core_num: int = 0
    stream: Any = None


COMPILE_OPTIONS = frozenset(option.name for option in fields(CompileOptions))
OPTIONS = COMPILE_OPTIONS | {option.name for kind in (CodegenOptions, LaunchOptions) for option in fields(kind)}

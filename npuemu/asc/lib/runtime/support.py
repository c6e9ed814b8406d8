"""The enums and handles of the device runtime."""

import ctypes
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

from npuemu.errors import UnsupportedError

Stream: TypeAlias = ctypes.c_void_p
Memory: TypeAlias = ctypes.c_void_p
Kernel: TypeAlias = ctypes.c_void_p
Function: TypeAlias = ctypes.c_void_p


class CoreType(Enum):
    AiCore = "AiCore"
    VectorCore = "VectorCore"
    CubeCore = "CubeCore"
    AiCpu = "AiCpu"


class DeviceModuleType(Enum):
    RT_MODULE_TYPE_SYSTEM = 0
    RT_MODULE_TYPE_AICPU = 1
    RT_MODULE_TYPE_CCPU = 2
    RT_MODULE_TYPE_DCPU = 3
    RT_MODULE_TYPE_AICORE = 4
    RT_MODULE_TYPE_TSCPU = 5
    RT_MODULE_TYPE_PCIE = 6
    RT_MODULE_TYPE_VECTOR_CORE = 7
    RT_MODULE_TYPE_HOST_AICPU = 8


class DeviceInfoType(Enum):
    INFO_TYPE_ENV = 0
    INFO_TYPE_VERSION = 1
    INFO_TYPE_MASTERID = 2
    INFO_TYPE_CORE_NUM = 3
    INFO_TYPE_OS_SCHED = 4
    INFO_TYPE_IN_USED = 5
    INFO_TYPE_ERROR_MAP = 6
    INFO_TYPE_OCCUPY = 7
    INFO_TYPE_ID = 8
    INFO_TYPE_IP = 9
    INFO_TYPE_ENDIAN = 10
    INFO_TYPE_CUBE_NUM = 2002410074


class MsprofTaskType(Enum):
    MSPROF_TASK_TYPE_AI_CORE = 0
    MSPROF_TASK_TYPE_AI_CPU = 1
    MSPROF_TASK_TYPE_AIV = 2
    MSPROF_TASK_TYPE_MIX_AIC = 4
    MSPROF_TASK_TYPE_MIX_AIV = 5
    MSPROF_TASK_TYPE_INVALID = 11


class MemoryType(Enum):
    """Only what `malloc` takes by default, since it is refused."""

    RT_MEMORY_DEFAULT = 0


class MallocPolicy(Enum):
    RT_MEMORY_POLICY_NONE = 0


@dataclass(frozen=True)
class MemorySizes:
    l0a_size: int
    l0b_size: int
    l0c_size: int
    l1_size: int
    ub_size: int
    l2_size: int
    l2_page_num: int
    block_size: int
    bank_size: int
    bank_num: int
    burst_in_one_block: int
    bank_group_num: int


class ProfilingCommandHandle:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise UnsupportedError(
            "npuemu does not emulate `ProfilingCommandHandle`: "
            "there is no profiler to drive, and every launch carries its own trace"
        )

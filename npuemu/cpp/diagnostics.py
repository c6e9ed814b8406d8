"""Why a build failed: a mistake in the source, a name that npuemu lacks, or an extension that it refuses."""

import re
from collections.abc import Sequence

from npuemu.cpp.rewrite import INCLUDE, Unit
from npuemu.errors import UnsupportedError, UsageError

MAX_LINES = 30
LAUNCH = "<the launch from Python>"
"""The file name of what `load` adds to a source."""

_OF_950 = re.compile(
    r"\b(?:__sim[dt]_(?:vf|callee)__|__VEC_SCOPE__|__launch_bounds__|MicroAPI|(?:Reg|Simt)(?=\s*::)|asc_vf_call|VF_CALL"
    r"|RegTensor|MaskReg|threadIdx|hifloat8_t|fp[48]\w*_e\dm\d\w*_t|NdDma\w+|FixpipeParams(?:C310|Arch3510))\b"
)
_HEADERS_OF_950 = re.compile(r"simt_api|simt_compute|reg_compute|micro_api")
_VENDORS_HEADERS = re.compile(
    r"(?:.*/)?kernel_\w+\.h$|(?:acl|aclnn|lib|tiling|register|graph|ascendc|\w+_api|platform|exe_graph|utils)/|aclrtlaunch_"
)
_ERROR = re.compile(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", re.M)
_NO_HEADER = re.compile(r"'?([^\s']+?)'?(?:: No such file| file not found)")
_UNKNOWN = re.compile(
    r"'(?:\w+::)*(\w+)' (?:is not a member of|was not declared|has not been declared|(?:in .*? )?does not name)"
    r"|(?:no (?:member|type|template) named|undeclared identifier|unknown type name) '(\w+)'"
)
_OURS = re.compile(r"AscendC|npuemu|matmul|platform_ascendc")
_VENDORS_NAMES = re.compile(r"acl[a-zA-Z]|ACL|ASCEND|KERNEL_|asc_|__[a-z_]+__$|[A-Z][a-z]")
_GAP = "the gap is npuemu's, and no mistake of yours; docs/cpp_names.md lists what it has"
_CAUSES = {
    "NoTilingType": "nothing names the type of the tiling data; write REGISTER_TILING_DEFAULT(Type) in the kernel, "
    "or give npuemu.cpp.load the type as `tiling`",
    "'TILING_KEY_VAR'": "the kernel tests its tiling key, and none was given; pass -D TILING_KEY_VAR=N",
}


def refusal(output: str, units: Sequence[Unit]) -> UsageError | UnsupportedError:
    """`output` is the compiler's, and `units` are the sources that got as far as being preprocessed."""
    for unit in units:
        if found := _OF_950.search(unit.code):
            return _of_950(f"`{found[0]}`", *unit.place(found.start()))
    if not (first := _ERROR.search(output)):
        return UsageError(f"the C++ does not build\n{_shortened(output)}")
    file, line, message = first.groups()
    for sign, cause in _CAUSES.items():
        if sign in message:
            return UsageError(cause)
    if file == LAUNCH and (found := re.search(r"no member named ('\w+')(?:.*(; did you mean .*))?", message)):
        return UsageError(f"the kernel's struct has no field {found[1]}{found[2] or ''}")
    if "poisoned" in message and "__NPU_DEVICE__" in output:
        return UnsupportedError(
            f"{file}:{line}: npuemu builds a source once for the host and the device, so it does not define "
            "__NPU_DEVICE__; if the host's code stays whole with it, pass -D __NPU_DEVICE__"
        )
    if found := re.search(r"poisoned (?:\"(\w+)\"|identifier)", message):
        return UnsupportedError(
            f"{file}:{line}: npuemu builds a source once for both kinds of core, so it cannot define "
            f"{found[1] or 'the __DAV_ macros'}; write `if ASCEND_IS_AIC` or `if ASCEND_IS_AIV`"
        )
    hint = ""
    if found := _NO_HEADER.match(message):
        if _HEADERS_OF_950.search(found[1]):
            return _of_950(f"the header {found[1]}", file, int(line))
        if _VENDORS_HEADERS.match(found[1]):
            return UnsupportedError(
                f"{file}:{line}: npuemu has no header {found[1]}. If it is yours, give its folder with -I. "
                f"If it is the vendor's, {_GAP}"
            )
        hint = "give its folder with -I, or as include_dirs"
    elif found := _UNKNOWN.search(message):
        name, meant = found[1] or found[2], re.search(r"did you mean '(\w+)'", message)
        is_member = re.search(r"\bmember\b| in (?:namespace )?'", message)
        if _OURS.search(message.partition("did you mean")[0]) or (_VENDORS_NAMES.match(name) and not is_member):
            return UnsupportedError(
                f"{file}:{line}: neither npuemu's headers nor your sources declare `{name}`"
                f"{f' (is it `{meant[1]}`?)' if meant else ''}. If Ascend C has that name, {_GAP}"
            )
        hint = f"if your build defines {name}, pass it with -D, or in defines" if name.isupper() else ""
    elif "no matching" in message and str(INCLUDE) in output:
        hint = f"if Ascend C has this form of the call, {_GAP}"
    return UsageError(f"the C++ does not compile\n{_shortened(output)}" + f"\n  hint: {hint}" * bool(hint))


def _of_950(what: str, file: str, line: int) -> UnsupportedError:
    return UnsupportedError(
        f"{file}:{line}: {what} belongs to Ascend 950's extensions of C++, which npuemu does not compile; "
        "SIMT and register-vector kernels run from Python, through asc.ext.simt and asc.ext.reg"
    )


def _shortened(output: str) -> str:
    """The errors with their source lines, without the notes on each candidate or the chain of includes."""
    kept, is_wanted = [], True
    for line in output.replace(f"{INCLUDE}/", "").splitlines():
        if not line.startswith(" "):
            is_wanted = not re.search(r": note: |^In file included|^compilation terminated|^collect2", line)
        if is_wanted:
            kept.append(f"  {line[:300]}")
    return "\n".join(kept[:MAX_LINES] + ["  ..."] * (len(kept) > MAX_LINES))

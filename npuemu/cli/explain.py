"""`npuemu explain`: what the code of a finding means, and how it is usually mended."""

import argparse
import difflib
import re
import textwrap

from npuemu.cli.options import Commands
from npuemu.cli.status import Status
from npuemu.errors import UsageError

_WIDTH = 100
_EFFECTS = {
    "fatal": "an error that stops the launch",
    "error": "an error, raised once the launch has run to its end",
    "warning": "a warning, and an error under --check strict",
    "note": "a note, never an error",
}


def register(commands: Commands) -> None:
    about = "explain the code of a finding, or list the codes"
    parser = commands.add_parser("explain", help=about, description=f"{about.capitalize()}.")
    parser.add_argument("code", nargs="?", metavar="CODE", help="such as race, or error[race]")
    parser.set_defaults(execute=execute)


def execute(args: argparse.Namespace) -> Status:
    from npuemu.checks.codes import CODES, TOPICS

    if args.code is None:
        for topic, codes in TOPICS.items():
            print(_wrapped(f"{topic}: {', '.join(codes)}"))
        print("`npuemu explain CODE` says what one means.")
        return Status.OK
    name = re.sub(r"^\w*\[(.*)\]:?$", r"\1", args.code.strip().lower()).replace("_", "-").replace(" ", "-")
    if name not in CODES:
        near = [known for known in CODES if len(name) > 2 and name in known] or difflib.get_close_matches(name, CODES)
        hint = f"did you mean {' or '.join(near)}?" if near else "`npuemu explain` lists them"
        raise UsageError(f"no finding has the code {args.code!r} (kinds of advice are in docs/analysis.md); {hint}")
    code = CODES[name]
    print(_wrapped(f"{name}: {'; or '.join(_EFFECTS[severity] for severity in code.severities)}"))
    print(_wrapped(f"  {code.meaning}"))
    print(_wrapped(f"  fix: {code.mend}"))
    return Status.OK


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)

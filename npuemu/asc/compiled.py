"""A jit function as one launch runs it."""

from types import CellType, CodeType, FunctionType

from npuemu.asc import loops
from npuemu.asc.constexpr import Constant
from npuemu.asc.rewrite import RUNTIME_VALUE
from npuemu.asc.rewrite_loops import WHILE
from npuemu.asc.scalars import materialised
from npuemu.asc.while_loops import While
from npuemu.trace.source import Site, Sites


class _SiteAt(dict[int, int]):
    """The number of the site at each bytecode offset."""

    def __init__(self, code: CodeType, sites: Sites) -> None:
        self._code, self._sites = code, sites
        self._positions = list(code.co_positions())

    def __missing__(self, offset: int) -> int:
        code = self._code
        line, end_line, _, end_column = self._positions[max(offset, 0) // 2]
        site = Site(code.co_filename, line or code.co_firstlineno, (end_line or 0, end_column or 0))
        return self.setdefault(offset, self._sites.number(site))


class Compiled:
    """The user's code over the globals of the moment, with `range` typed and ConstExpr values unwrapped."""

    def __init__(self, function: FunctionType, code: CodeType, sites: Sites, runs_loops_out: bool = False) -> None:
        self.runs_loops_out = runs_loops_out
        """Whether no loop of it has a `break` or a `return`."""
        scope = {
            name: value.value if isinstance(value, Constant) else value for name, value in function.__globals__.items()
        }
        scope.setdefault("range", loops.range)
        scope[RUNTIME_VALUE], scope[WHILE] = materialised, While
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        closure = tuple(_unwrapped(cells[name]) for name in code.co_freevars)
        self.call = FunctionType(code, scope, function.__name__, function.__defaults__, closure)
        self.call.__kwdefaults__ = function.__kwdefaults__
        self.code = code
        self.sites = _SiteAt(code, sites)
        self.definition = sites.number(Site(code.co_filename, code.co_firstlineno))


def _unwrapped(cell: CellType) -> CellType:
    try:
        return CellType(cell.cell_contents.value) if isinstance(cell.cell_contents, Constant) else cell
    except ValueError:  # not bound yet
        return cell

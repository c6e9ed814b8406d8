"""How a Matmul object reaches a cube: directly, or by requests that its block's cube core serves."""

from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from npuemu.asc.adv.matmul_cube import Cube, Owner
from npuemu.asc.adv.matmul_job import Output, Task
from npuemu.asc.crosscore import post, receive
from npuemu.asc.flags import order
from npuemu.asc.program import Program
from npuemu.asc.tensors import LocalTensor
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.isa.instruction import CoreKey

_REQUESTS, _REPLIES = "Matmul request", "Matmul reply"


class Request(NamedTuple):
    """Tasks to run, or else `outputs` for the latest tile, or a copy that fills TSCM, or else nothing.

    The cube replies after every `reply_every` tasks, or at once if there are none; 0 is for no reply.
    """

    owner: Owner
    tasks: list[Task]
    outputs: tuple[Output, ...] = ()
    reply_every: int = 0
    into: LocalTensor | None = None
    is_end: bool = False
    fill: Callable[[], int] | None = None
    """It returns where its buffer starts."""

    @property
    def replies(self) -> int:
        return self.reply_every and (len(self.tasks) // self.reply_every if self.tasks else 1)


class _Notice(Enum):
    FINISHED = auto()


def _perform(cube: Cube, request: Request) -> Iterable[None]:
    """Issue a request, yielding wherever a reply is due."""
    if request.tasks:
        for done, _ in enumerate(cube.run(request.owner, request.tasks, request.into), 1):
            if request.reply_every and not done % request.reply_every:
                yield
        return
    for output in request.outputs:
        cube.write(request.owner, output)
    if request.fill:
        cube.fill(request.fill)
    if request.is_end:
        cube.drop(request.owner)
    if request.reply_every:
        yield


class Link:
    """A link that leads nowhere: a vector core skips the Matmul calls of a cube-only kernel."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.asked = 0
        """The replies asked for so far. Each is known by its number."""
        self._answered = 0
        self._is_unconfirmed = False

    def send(self, request: Request) -> None:
        self.asked += request.replies
        self._is_unconfirmed = not request.replies and (self._is_unconfirmed or not request.is_end)
        self._deliver(request)

    def wait(self, reply: int) -> None:
        """Stall the scalar unit until the work before a reply is complete."""
        if self._answered < reply:
            self._answered = self._await(reply)

    def settle(self, owner: Owner) -> None:
        """Wait for all the work asked for so far."""
        if self._is_unconfirmed:
            self.send(Request(owner, [], reply_every=1))
        self.wait(self.asked)

    def _deliver(self, request: Request) -> None:
        pass

    def _await(self, reply: int) -> int:
        return reply


class DirectLink(Link):
    """The cube core does the work itself."""

    def _deliver(self, request: Request) -> None:
        cube = self.program.state(Cube)
        for _ in _perform(cube, request):
            pass
        if request.is_end:
            cube.drain()

    def _await(self, reply: int) -> int:
        self.program.state(Cube).drain()  # which gives the kernel its event ids back
        order(self.program, Pipe.FIX, Pipe.S)
        return self.asked


class ServedLink(Link):
    """A vector core's requests leave through MTE3, so the cube sees what that core has stored before them."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._server = CoreKey(CoreKind.CUBE, program.core.key.block)
        self._site = program.site()
        program.at_exit.append(self._finish)

    def _deliver(self, request: Request | _Notice) -> None:
        program = self.program
        post(program, self._server, _REQUESTS, Pipe.MTE3, (program.core.sub_block, program.site(), request))

    def _await(self, reply: int) -> int:
        for _ in range(self._answered, reply):
            receive(self.program, _REPLIES)
        return reply

    def _finish(self) -> None:
        self.program.pin(self._site)
        self._deliver(_Notice.FINISHED)
        self.wait(self.asked)


def serve(program: Program, site: int) -> None:
    """Do what the block's vector cores ask until all have finished, each instruction at the line that asked for it.

    Requests are taken as they come, but one that needs L0C waits while the other core's tile fills it.
    """
    cube, block = program.state(Cube), program.core.key.block
    inboxes: dict[int, deque[tuple[int, Request | _Notice]]] = {
        sub: deque() for sub in range(program.kernel.mix.vector)
    }
    owners: set[Owner] = set()

    def is_ready(request: Request | _Notice) -> bool:
        if isinstance(request, _Notice) or not request.tasks or request.tasks[0].accumulates:
            return True
        return cube.has_room(request.owner, request.tasks[0].job)

    while inboxes:
        ready = [sub for sub, inbox in inboxes.items() if inbox and is_ready(inbox[0][1])]
        if not ready and not all(inboxes.values()):
            program.pin(site)
            sub, asked_at, request = receive(program, _REQUESTS)
            inboxes[sub].append((asked_at, request))
            continue
        sub = (ready or list(inboxes))[0]  # if none is ready, none ever will be, and the cube says why
        asked_at, request = inboxes[sub].popleft()
        program.pin(asked_at)
        if isinstance(request, _Notice):
            del inboxes[sub]
            for owner in owners:
                if owner.sub_block == sub:
                    cube.drop(owner)
            continue
        owners.add(request.owner)
        for _ in _perform(cube, request):
            post(program, CoreKey(CoreKind.VECTOR, block, sub), _REPLIES, Pipe.FIX)
    program.pin(site)

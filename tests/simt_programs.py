"""Random one-thread programs, as Python source. Their values stay small and positive, so Python and C agree on them."""

import linecache
import random

VARIABLES = "abcd"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0

    def value(self, depth=2):
        pick = self.random.choice
        if not depth:
            return pick([*VARIABLES, *VARIABLES, "i", "n", "3", "7", "row[1]"])
        x, y = self.value(depth - 1), self.value(depth - 1)
        forms = [f"({x} + {y}) % 97", f"({x} * {y} & 127)", f"({x} ^ {y})", f"min({x}, {y})", f"x[{x} % 64]", x]
        forms += [f"({x} // {y} if {y} else 5)", f"({x} if {self.test(depth - 1)} else {y})", f"row[{x} % 3]"]
        return pick(forms + [f"inner(x, {x}, n, {y})"] * self.may_call)

    def test(self, depth=1):
        x, y = self.value(depth), self.value(depth)
        forms = [f"{x} < {y}", f"{x} % 3 == 1", f"{x} & 1", f"9 < {x} <= {y}", "n > 2", "FLAG", f"{x} in (1, 2, {y})"]
        if depth:
            p, q = self.test(depth - 1), self.test(depth - 1)
            forms += [f"({p} and {q})", f"({p} or {q})", f"(not {p})"]
        return self.random.choice(forms)

    def block(self, depth, in_loop):
        return [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, in_loop)]

    def under(self, head, depth, in_loop, first=()):
        return [head, *(f"    {line}" for line in (*first, *self.block(depth - 1, in_loop)))]

    def statement(self, depth, in_loop):
        pick, name = self.random.choice, self.random.choice(VARIABLES)
        kind = pick(["assign"] * 3 + ["item", "swap"] + ["if", "if", "for", "while", "jump", "jump"] * (depth > 0))
        if kind == "if":
            lines = self.under(f"if {self.test()}:", depth, in_loop)
            for head in pick([[], ["else:"], [f"elif {self.test()}:", "else:"]]):
                lines += self.under(head, depth, in_loop)
            return lines
        if kind == "for":
            bounds = pick(["3", f"{self.value(1)} % 4", f"{self.value(1)} % 6, 0, -2", "i % 3, n, 2"])
            return self.under(f"for {name} in range({bounds}):", depth, True)
        if kind == "while":
            self.loops += 1
            count = f"k{self.loops}"
            head = f"while {count} < 4 and {self.test()}:"
            return [f"{count} = 0", *self.under(head, depth, True, [f"{count} += 1"])]
        if kind == "jump":
            return [
                f"if {self.test()}:",
                "    " + pick([f"return {self.value(1)}"] + ["break", "continue"] * in_loop * 2),
            ]
        if kind == "item":
            return [f"row[{pick(['1', f'{name} % 3'])}] = {self.value()}"]
        return ["a, b = b, a"] if kind == "swap" else [f"{name} {pick(['=', '=', '^='])} {self.value()}"]

    def function(self, name, depth, may_call):
        self.may_call = may_call
        start = ["b, c, d = x[i % 64], 1, n", "row = [2, i, b]"]
        end = self.random.choice(["a + 3 * b + 5 * c + 7 * d + sum(row)", "a + c", "b + row[1]"])
        body = [*start, *self.block(depth, False), *self.block(depth, False), f"return ({end}) % 101"]
        return ["@mark", f"def {name}(x, i, n, a):", *(f"    {line}" for line in body)]


def program(seed):
    writer = Writer(seed)
    return "\n".join(
        [f"FLAG = {seed % 2}", *writer.function("inner", 1, False), *writer.function("outer", 3, True), ""]
    )


def defined(source, **names):
    """Run source as a module whose text SIMT functions can find."""
    file = f"<program {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), names)
    return names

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

    def header(self):
        return []

    def start(self):
        return ["b, c, d = x[i % 64], 1, n", "row = [2, i, b]"]

    def result(self):
        return self.random.choice(["a + 3 * b + 5 * c + 7 * d + sum(row)", "a + c", "b + row[1]"])

    def function(self, name, depth, may_call):
        self.may_call = may_call
        end = self.result()
        body = [*self.start(), *self.block(depth, False), *self.block(depth, False), f"return ({end}) % 101"]
        return ["@mark", f"def {name}(x, i, n, a):", *(f"    {line}" for line in body)]


class Aliasing(Writer):
    """Its lists have several names, which threads bind differently."""

    def held(self):
        pick, name = self.random.choice, self.random.choice(VARIABLES)
        forms = ["row", "other", "m[0]", "m[1]", f"m[{name} % 2]", f"(row if {name} & 2 else other)"]
        return pick(forms + [f"picked(m, row, {name})"] * self.may_call)

    def statement(self, depth, in_loop):
        if self.random.random() < 0.55:
            return super().statement(depth, in_loop)
        pick, name, held = self.random.choice, self.random.choice(VARIABLES), self.held
        source = pick([held(), held(), f"[{name}, 4, i]", f"list({held()})", f"{held()}[1:] + [6]"])
        return [
            pick(
                [
                    f"{pick(['row', 'other', 'm[0]', f'm[{name} % 2]'])} = {source}",
                    f"{held()}[{pick(['0', '1', f'{name} % 3'])}] {pick(['=', '^='])} {self.value(1)}",
                    f"{name} = sum({held()}) % 89",
                    "row, other = other, row",
                ]
            )
        ]

    def start(self):
        return [*super().start(), "other, m = [5, 6, 7], [[1, b, 3], [i, 8, 9]]"]

    def result(self):
        return "a + b + sum(row) + 2 * sum(other) + 3 * sum(m[0]) + 5 * sum(m[1])"

    def header(self):
        return ["@mark", "def picked(m, row, v):", "    if v & 1: return row", "    return m[v // 2 % 2]"]


class Typing(Writer):
    """Its paths give `p`, `pair` and its result different types, so it does not mean what Python does."""

    def __init__(self, seed):
        super().__init__(seed)
        self.forms = self.random.choice(
            [["0", "2", "asc.uint32(a)", "asc.uint32(b)", "c"], ["0.1", "0.3", "asc.float16(a)", "asc.float16(b)"]]
        )

    def mixed(self):
        pick = self.random.choice
        return pick([*self.forms, "p", "pair[0]", f"(same({pick(self.forms)}) if {self.test()} else {self.forms[0]})"])

    def statement(self, depth, in_loop):
        if self.random.random() < 0.6:
            lines = super().statement(depth, in_loop)
            return [lines[0], f"    return {self.mixed()}"] if lines[-1].startswith("    return") else lines
        pick, mixed = self.random.choice, self.mixed
        if depth and self.random.random() < 0.5:
            first, second = ([f"    {line}" for line in self.block(depth - 1, in_loop)] for _ in range(2))
            return [f"if {self.test()}:", *first, f"    p = {mixed()}", "else:", f"    p = {mixed()}", *second]
        return [f"{pick(['p', 'pair[0]', 'pair[1]'])} = {mixed()}"]

    def start(self):
        return [*super().start(), f"p, pair = {self.forms[0]}, [{self.forms[0]}, {self.forms[1]}]"]

    def function(self, name, depth, may_call):
        *lines, _ = super().function(name, depth, False)
        return [*lines, f"    return {self.random.choice(['p', 'pair[0]', 'pair[1]', self.forms[2]])}"]

    def header(self):
        return ["@mark", "def same(v): return v"]


def program(seed, kind=Writer):
    writer = kind(seed)
    functions = *writer.function("inner", 1, False), *writer.function("outer", 3, True)
    return "\n".join([f"FLAG = {seed % 2}", *writer.header(), *functions, ""])


def defined(source, **names):
    """Run source as a module whose text SIMT functions can find."""
    file = f"<program {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), names)
    return names

"""Makes a shared library of a PTX file, for driver.c to run on the CPU: ptx_to_c.py PTX LIBRARY.

It follows NVIDIA's description of PTX, for the instructions that Terrace and LLVM write for the kernels here. Each
register is 64 bits. An address in a state space differs from the generic one, so a missing `cvta` is found.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SPACES = {name: (1 + number) << 50 for number, name in enumerate(["global", "shared", "const", "local"])}
# The address of a parameter is one in local memory.
SPACES["param"] = SPACES["local"]
TYPE = re.compile(r"pred|[bsuf](8|16|32|64)")
NAME = r"[%\w$]+"
VARIABLE = re.compile(
    rf"\.(global|shared|const|local|param)\s[^;=]*?\.\w(\d+)\s+({NAME})(?:\[(\d*)\])?(?:\s*=([^;]*))?"
)
FUNCTION = re.compile(
    rf"\.(?:entry|func)\s*(?:\([^)]*?({NAME})(?:\[\d+\])?\s*\))?\s*({NAME})\s*(\([^)]*\))?[^{{;]*([{{;])"
)
TESTS = {
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "lo": "<",
    "hi": ">",
    "ls": "<=",
    "hs": ">=",
}
ROUNDINGS = {"rzi": "trunc", "rmi": "floor", "rpi": "ceil", "rni": "rint"}
# {w} is the width. Each operand has the instruction's type.
FORMULAS = {
    "mov": "{0}",
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "mad": "{0} * {1} + {2}",
    "div": "{0} / {1}",
    "rem": "{0} % {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "~{0}",
    "neg": "-{0}",
    "abs": "{0} < 0 ? -{0} : {0} + 0",
    "min": "{0} < {1} || {1} != {1} ? {0} : {1}",
    "max": "{0} > {1} || {1} != {1} ? {0} : {1}",
    "shl": "(u32){1} < {w} ? (u64){0} << (u32){1} : 0",
    "shr": "(s128){0} >> ((u32){1} < 64 ? (u32){1} : 64)",
    "selp": "{2} ? {0} : {1}",
    "fma": "{w} == 32 ? fmaf({0}, {1}, {2}) : fma({0}, {1}, {2})",
    "sqrt": "sqrt({0})",
    "rcp": "1 / {0}",
    "ex2": "exp2({0})",
    "lg2": "log2({0})",
    "copysign": "copysign({1}, {0})",
    "popc": "__builtin_popcountl({0})",
    "clz": "{0} ? __builtin_clzl({0}) - 64 + {w} : {w}",
    "brev": "reverse({0}, {w})",
    "prmt": "permute({0}, {1}, {2})",
    "exch": "{1}",
    "cas": "{0} == {1} ? {2} : {0}",
    "inc": "{0} >= {1} ? 0 : {0} + 1",
    "dec": "{0} == 0 || {0} > {1} ? {1} : {0} - 1",
}


def spelled(name: str) -> str:
    return "ptx_" + name.replace("%", "R")


def split(text: str) -> list[str]:
    """At the commas that are in no brackets."""
    return [part.strip() for part in re.findall(r"(?:\{[^}]*\}|\([^)]*\)|[^,])+", text) if part.strip()]


def width(ty: str) -> int:
    return 1 if ty == "pred" else int(ty[1:])


class Translator:
    def __init__(self) -> None:
        self.spaces: dict[str, str] = {}
        self.tables: dict[str, list[str]] = {}

    def bits(self, operand: str) -> str:
        if re.fullmatch(r"0[fd][0-9A-Fa-f]+", operand):
            return f"0x{operand[2:]}ul"
        if re.fullmatch(r"-?\d\w*", operand):
            return f"(u64){operand.rstrip('U')}ul"
        if re.fullmatch(r"%(n?tid\.x|n?ctaid\.x|laneid)|WARP_SZ", operand):
            return operand.lstrip("%").replace(".", "_")
        if operand.startswith("!"):
            return f"!{self.bits(operand[1:])}"
        return f"((u64){spelled(operand)} - {SPACES.get(self.spaces.get(operand, ''), 0)}ul)"

    def read(self, ty: str, operand: str) -> str:
        bits = self.bits(operand)
        return f"AS({ty}, {bits})" if ty[0] == "f" else f"({bits} & 1)" if ty == "pred" else f"(({ty}){bits})"

    def write(self, ty: str, register: str, value: str) -> str:
        bits = f"BITS({ty}, {value})" if ty[0] == "f" else f"({value}) & 1" if ty == "pred" else f"({ty})({value})"
        return f"{spelled(register)} = {bits};"

    def place(self, words: list[str], operand: str, ty: str, count: int = 1) -> str:
        base, _, offset = operand.strip("[]").partition("+")
        bias = next((SPACES[word] for word in words if word in SPACES), 0)
        address = f"{self.bits(base.strip())} + {offset or 0} + {bias}ul"
        return f"(({ty} *)reach({address}, {count} * sizeof({ty}), {int('param' in words)}))"

    def variable(self, found: re.Match[str]) -> str:
        space, bits, name, count, initializer = found.groups()
        self.spaces[name] = space
        size = f"{int(count or 1) if count != '' else 1 << 15}"
        items = re.sub(r"(?:generic\()?([A-Za-z_$][\w$]*)\)?", r"(u64)ptx_\1", (initializer or "").strip(" {}"))
        storage = "static" if space == "shared" else ""
        return f"{storage} u{bits} {spelled(name)}[{size}] __attribute__((aligned(16))) = {{{items}}};"

    def statement(self, text: str) -> str:
        if found := re.match(rf"\.reg\s+\.\w+\s+({NAME})<(\d+)>", text):
            return "u64 " + ", ".join(spelled(f"{found[1]}{number}") for number in range(int(found[2]))) + ";"
        if text.startswith(".reg"):
            return "u64 " + ", ".join(map(spelled, split(text.split(None, 2)[2]))) + ";"
        if found := VARIABLE.match(text):
            return self.variable(found)
        if text.startswith("."):
            return ""
        if text.startswith("@"):
            guard, rest = text[1:].split(None, 1)
            return f"if ({self.bits(guard)} & 1) {{ {self.statement(rest)} }}"
        name, *operands = text.split(None, 1)
        return self.instruction(name.split("."), split("".join(operands)))

    def instruction(self, words: list[str], args: list[str]) -> str:
        types = [word for word in words if TYPE.fullmatch(word)]
        ty = types[0] if types else ""
        match words[0]:
            case "ret":
                return "return;"
            case "exit":
                return "finish();"
            case "trap":
                return 'fail("a trap");'
            case "membar" | "fence":
                return ""
            case "bra":
                return f"goto {spelled(args[0])};"
            case "brx":
                cases = "".join(f"case {at}: goto {spelled(to)};" for at, to in enumerate(self.tables[args[1]]))
                return f'switch ({self.read("u32", args[0])}) {{ {cases} default: fail("a wild jump"); }}'
            case "call":
                result = spelled(args.pop(0).strip("() ")) if args[0].startswith("(") else "0"
                passed = "".join(f"(char *){spelled(arg)}, " for arg in split("".join(args[1:2]).strip("()")))
                return f"((Function *){spelled(args[0])})((char *[]){{{passed}0}}, (char *){result});"
            case "ld":
                registers = split(args[0].strip("{}"))
                place = self.place(words, args[1], ty, len(registers))
                loads = (self.write(ty, register, f"at[{lane}]") for lane, register in enumerate(registers))
                return f"{{ {ty} *at = {place}; {''.join(loads)} }}"
            case "st":
                values = split(args[1].strip("{}"))
                place = self.place(words, args[0], ty, len(values))
                return "".join(f"{place}[{lane}] = {self.read(ty, value)};" for lane, value in enumerate(values))
            case "atom":
                formula = next(FORMULAS[word] for word in words if word in FORMULAS)
                new = formula.format("old", *(self.read(ty, arg) for arg in args[2:]))
                place, keep = self.place(words, args[1], ty), self.write(ty, args[0], "old")
                return f"{{ {ty} *at = {place}, old = *at; *at = {new}; {keep} }}"
            case "bar" | "barrier" if "red" in words:
                return self.write(ty, args[0], f"*meet(WHOLE_BLOCK, {self.read('pred', args[2])})")
            case "bar" | "barrier":
                return f"meet({self.read('u32', args[0]) if 'warp' in words else 'WHOLE_BLOCK'}, 0);"
            case "mov" if args[0].startswith("{"):
                parts = split(args[0].strip("{}"))
                each = width(ty) // len(parts)
                fields = [(to, f"{self.bits(args[1])} >> {at * each}") for at, to in enumerate(parts) if to != "_"]
                return "".join(self.write(f"u{each}", to, value) for to, value in fields)
        result_type, value = self.value(words, types, args[1:])
        if "cc" in words or words[0] in ("addc", "subc"):
            return f"{{ s128 whole = {value}; {self.write(ty, args[0], 'whole')} carry = whole >> {width(ty)} & 1; }}"
        return self.write(result_type, args[0], value)

    def value(self, words: list[str], types: list[str], args: list[str]) -> tuple[str, str]:
        ty, bits = types[0], width(types[-1])
        if args[0].startswith("{"):
            parts = split(args[0].strip("{}"))
            each = bits // len(parts)
            return ty, " | ".join(f"(u64){self.read(f'u{each}', part)} << {at * each}" for at, part in enumerate(parts))
        own, wide = [self.read(types[-1], arg) for arg in args], f"{ty[0]}{2 * bits}"
        match words[0]:
            case "selp":
                return ty, FORMULAS["selp"].format(*own[:2], self.read("pred", args[2]))
            case "shl" | "shr":
                return ty, FORMULAS[words[0]].format(own[0], self.bits(args[1]), w=bits)
            case "cvta":
                return ty, f"{own[0]} {'-' if 'to' in words else '+'} {SPACES[words[-2]]}ul"
            case "cvt":
                rounding = next((ROUNDINGS[word] for word in words if word in ROUNDINGS), "")
                return ty, f"{rounding}({own[0]})"
            case "setp":
                is_unordered = f"({own[0]} != {own[0]} || {own[1]} != {own[1]})"
                if words[1] in ("nan", "num"):
                    return "pred", f"{is_unordered} == {int(words[1] == 'nan')}"
                return "pred", f"{is_unordered} ? {len(words[1]) - 2} : {own[0]} {TESTS[words[1][:2]]} {own[1]}"
            case "mul" | "mad" if "wide" in words or "hi" in words:
                product = f"(({wide}){own[0]} * {own[1]} >> {bits if 'hi' in words else 0})"
                result = wide if "wide" in words else ty
                return result, " + ".join([product, *(self.read(result, arg) for arg in args[2:])])
            case "add" | "sub" | "addc" | "subc" if "cc" in words or len(words[0]) == 4:
                terms = [f"(s128){self.read(f'u{bits}', arg)}" for arg in args] + ["carry"] * (len(words[0]) - 3)
                return ty, (" + " if words[0].startswith("add") else " - ").join(terms)
            case "shf":
                joined, amount = f"((u64){own[1]} << 32 | {own[0]})", f"({own[2]} & 31)"
                return ty, f"{joined} << {amount} >> 32" if words[1] == "l" else f"{joined} >> {amount}"
            case "bfe":
                return ty, f"({ty})((u64){own[0]} << ({bits} - {own[1]} - {own[2]})) >> ({bits} - {own[2]})"
            case "shfl":
                return ty, f"shuffle('{words[2][0]}', {', '.join(own)})"
            case "vote":
                votes = f"ballot({self.read('u32', args[1])}, {self.read('pred', args[0])})"
                return ty, {"ballot": votes, "any": f"{votes} != 0", "all": f"{votes} == {self.read('u32', args[1])}"}[
                    words[2]
                ]
        return ty, FORMULAS[words[0]].format(*own, w=bits)

    def body(self, text: str) -> Iterator[str]:
        self.tables = {name: split(to) for name, to in re.findall(rf"({NAME})\s*:\s*\.branchtargets([^;]*)", text)}
        for brace, label, statement in re.findall(rf"\s*(?:([{{}}])|({NAME})\s*:(?!:)|([^;]+);)", text):
            yield brace or (f"{spelled(label)}:;" if label else self.statement(statement.strip()))

    def module(self, text: str) -> Iterator[str]:
        outside, functions = "", []
        while found := FUNCTION.search(text):
            end, depth = found.end(), int(found[4] == "{")
            while depth:
                depth += {"{": 1, "}": -1}.get(text[end], 0)
                end += 1
            outside += text[: found.start()]
            functions.append((found, text[found.end() - 1 : end]))
            text = text[end:]
        yield '#include "threads.h"'
        yield from (f"Function {spelled(found[2])};" for found, _ in functions)
        yield from map(self.variable, VARIABLE.finditer(outside + text))
        for found, body in (function for function in functions if function[1] != ";"):
            params = re.findall(rf"({NAME})(?:\[\d+\])?\s*[,)]", found[3] or "")
            self.spaces.update(dict.fromkeys([*params, found[1]], "param"))
            yield f"void {spelled(found[2])}(char **params, char *{spelled(found[1] or '$none')}) {{ int carry;"
            yield from (f"char *{spelled(name)} = params[{position}];" for position, name in enumerate(params))
            yield from self.body(body)
            yield "}"


if __name__ == "__main__":
    source = "\n".join(Translator().module(re.sub(r"//.*", "", Path(sys.argv[1]).read_text())))
    flags = ["-w", "-fwrapv", "-ffp-contract=off", "-shared", "-fPIC", f"-I{Path(__file__).parent}"]
    subprocess.run(["cc", *flags, "-xc", "-", "-lm", "-o", sys.argv[2]], input=source, text=True, check=True)

//! The `llvm.nvvm.*` intrinsics, most of which spell out their instruction.

use super::*;

/// Those with a text of their own. `$0` is the result and `$1` the first argument, or else that is `$0`.
const SPELLED: &[(&str, &str)] = &[
    ("activemask", "activemask.b32 $0"),
    ("bar.warp.sync", "bar.warp.sync $0"),
    ("barrier.cta.arrive.aligned.count", "bar.arrive $0, $1"),
    ("barrier.cta.red.and.aligned.all", "bar.red.and.pred $0, $1, $2"),
    ("barrier.cta.red.or.aligned.all", "bar.red.or.pred $0, $1, $2"),
    ("barrier.cta.red.popc.aligned.all", "bar.red.popc.u32 $0, $1, $2"),
    ("barrier.cta.sync.aligned.all", "bar.sync $0"),
    ("barrier.cta.sync.aligned.count", "bar.sync $0, $1"),
    ("barrier.cta.sync.all", "barrier.sync $0"),
    ("barrier.cta.sync.count", "barrier.sync $0, $1"),
    ("barrier0", "bar.sync 0"),
    ("d2i.hi", "{ .reg .b32 low; mov.b64 {low, $0}, $1; }"),
    ("d2i.lo", "{ .reg .b32 high; mov.b64 {$0, high}, $1; }"),
    ("exit", "exit"),
    ("fns", "fns.b32 $0, $1, $2, $3"),
    ("lohi.i2d", "mov.b64 $0, {$1, $2}"),
    ("match.all.sync.i32p", "match.all.sync.b32 $0|$1, $3, $2"),
    ("match.all.sync.i64p", "match.all.sync.b64 $0|$1, $3, $2"),
    ("match.any.sync.i32", "match.any.sync.b32 $0, $2, $1"),
    ("match.any.sync.i64", "match.any.sync.b64 $0, $2, $1"),
    ("membar.cta", "membar.cta"),
    ("membar.gl", "membar.gl"),
    ("membar.sys", "membar.sys"),
    ("nanosleep", "nanosleep.u32 $0"),
    ("prmt", "prmt.b32 $0, $1, $2, $3"),
    ("read.ptx.sreg.warpsize", "mov.u32 $0, WARP_SZ"),
    ("saturate.d", "cvt.sat.f64.f64 $0, $1"),
    ("saturate.f", "cvt.sat.f32.f32 $0, $1"),
    ("saturate.ftz.f", "cvt.ftz.sat.f32.f32 $0, $1"),
    ("sqrt.f", "sqrt.rn.f32 $0, $1"),
    ("vote.all.sync", "vote.sync.all.pred $0, $2, $1"),
    ("vote.any.sync", "vote.sync.any.pred $0, $2, $1"),
    ("vote.ballot.sync", "vote.sync.ballot.b32 $0, $2, $1"),
    ("vote.uni.sync", "vote.sync.uni.pred $0, $2, $1"),
];

/// The first word of an arithmetic intrinsic, and its instruction.
const ARITHMETIC: [(&str, &str); 18] = [
    ("add", "add"),
    ("cos", "cos"),
    ("div", "div"),
    ("ex2", "ex2"),
    ("fabs", "abs"),
    ("fma", "fma"),
    ("fmax", "max"),
    ("fmin", "min"),
    ("lg2", "lg2"),
    ("mul", "mul"),
    ("mul24", "mul24.lo"),
    ("mulhi", "mul.hi"),
    ("rcp", "rcp"),
    ("rsqrt", "rsqrt"),
    ("sad", "sad"),
    ("sin", "sin"),
    ("sqrt", "sqrt"),
    ("tanh", "tanh"),
];

fn type_named(letters: &str) -> Option<&'static str> {
    let types = [
        ("f", "f32"),
        ("f32", "f32"),
        ("d", "f64"),
        ("f64", "f64"),
        ("i", "s32"),
        ("ui", "u32"),
        ("ll", "s64"),
        ("ull", "u64"),
    ];
    types.into_iter().find(|ty| ty.0 == letters).map(|ty| ty.1)
}

/// The instruction for an intrinsic with so many arguments and such a result.
fn template(name: &str, count: usize, result: Type) -> Option<String> {
    if let Some(spelled) = SPELLED.iter().find(|spelled| spelled.0 == name) {
        return Some(spelled.1.into());
    }
    // The name goes into the text.
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_').then_some(())?;
    let all = (0..=count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ");
    let modifiers =
        |words: &[&str]| words.iter().map(|word| format!(".{}", word.replace("nan", "NaN"))).collect::<String>();
    Some(match name.split('.').collect::<Vec<_>>()[..] {
        ["read", "ptx", "sreg", "lanemask", test] => format!("mov.u32 $0, %lanemask_{test}"),
        ["read", "ptx", "sreg", ref register @ ..] => format!("mov.u{} $0, %{}", result.width(), register.join(".")),
        ["shfl", "sync", mode, "i32" | "f32"] => format!("shfl.sync.{mode}.b32 $0, $2, $3, $4, $1"),
        ["shfl", "sync", mode, "i32p" | "f32p"] => format!("shfl.sync.{mode}.b32 $0|$1, $3, $4, $5, $2"),
        ["shfl", mode, "i32" | "f32"] => format!("shfl.{mode}.b32 {all}"),
        ["redux", "sync", name @ ("add" | "min" | "max")] => format!("redux.sync.{name}.s32 {all}"),
        ["redux", "sync", name @ ("umin" | "umax")] => format!("redux.sync.{}.u32 {all}", &name[1..]),
        ["redux", "sync", name @ ("and" | "or" | "xor")] => format!("redux.sync.{name}.b32 {all}"),
        // `min` and `max` do not say whether they are signed.
        ["atomic", name, "gen", kind, scope @ ("cta" | "sys"), ..] if !matches!(name, "min" | "max") => {
            let letter = match name {
                "add" if kind == "f" => 'f',
                "add" | "inc" | "dec" => 'u',
                _ => 'b',
            };
            format!("atom.{scope}.{name}.{letter}{} {}", result.width(), all.replace("$1", "[$1]"))
        }
        ["isspacep", space] => format!("isspacep.{space} {all}"),
        [mode @ ("floor" | "ceil" | "trunc" | "round"), ref flush @ .., ty] => {
            let (towards, ty) = (["mi", "pi", "zi", "ni"]["fctr".find(&mode[..1])?], type_named(ty)?);
            format!("cvt.r{towards}{}.{ty}.{ty} {all}", modifiers(flush))
        }
        [first, ref middle @ .., ty] if let Some(&(_, name)) = ARITHMETIC.iter().find(|known| known.0 == first) => {
            // `div.full` names no type.
            let (ty, last) = type_named(ty).map_or(("f32", modifiers(&[ty])), |ty| (ty, String::new()));
            (result.width().to_string() == ty[1..]).then(|| format!("{name}{}{last}.{ty} {all}", modifiers(middle)))?
        }
        [conversion, rounding, ref flush @ ..] => {
            let (from, to) = conversion.split_once('2').and_then(|(from, to)| type_named(from).zip(type_named(to)))?;
            format!(
                "cvt.{rounding}{}{}.{to}.{from} {all}",
                if to.starts_with('f') { "" } else { "i" },
                modifiers(flush)
            )
        }
        _ => return None,
    })
}

impl Selector<'_> {
    /// `name` is without `llvm.nvvm.`.
    pub(super) fn named_intrinsic(&mut self, call: Inst, name: &str, args: &[Value]) -> Option<()> {
        let mut text = template(name, args.len(), self.function.ty(call))?;
        let mut operands = self.results(call).to_vec();
        for &arg in args {
            let operand = self.operand(arg);
            // Only a barrier's number is better as a constant; some instructions take none at all.
            operands.push(if name.starts_with("bar") {
                operand
            } else {
                self.in_register(operand, Class::of(self.type_of(arg)))
            });
        }
        for (number, operand) in operands.iter().enumerate() {
            text = text.replace(&format!("${number}"), &operand.to_string());
        }
        (!text.contains('$')).then(|| {
            if text.ends_with('}') && text.starts_with('{') {
                _ = writeln!(self.code, "\t{text}")
            } else {
                put!(self, "{text}")
            }
        })
    }
}

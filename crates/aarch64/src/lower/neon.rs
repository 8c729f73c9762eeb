//! The intrinsics of `arm_neon.h` and `arm_acle.h`.
//!
//! Most are named after their instruction, and their types spell its operands, so the assembler's table gives the word.

use super::vectors::integers;
use super::*;
use terrace_aarch64_asm::encode;

/// Those whose instruction has another name.
const RENAMED: [(&str, &str); 15] = [
    ("sqdmulls", "sqdmull"),
    ("vsli", "sli"),
    ("vsri", "sri"),
    ("vcvtfp2fxs", "fcvtzs"),
    ("vcvtfp2fxu", "fcvtzu"),
    ("vcvtfxs2fp", "scvtf"),
    ("vcvtfxu2fp", "ucvtf"),
    ("vcvtfp2hf", "fcvtn"),
    ("vcvthf2fp", "fcvtl"),
    ("eor3s", "eor3"),
    ("eor3u", "eor3"),
    ("bcaxs", "bcax"),
    ("bcaxu", "bcax"),
    ("saddv", "addv"),
    ("uaddv", "addv"),
];
/// How the names start of those that overwrite their first operand.
const TIED: [&str; 16] = [
    "sli", "sri", "suqadd", "usqadd", "sdot", "udot", "sqrdml", "aese", "aesd", "sha1c", "sha1p", "sha1m", "sha1su",
    "sha256", "sha512", "tbx",
];

/// `name` is what follows `llvm.aarch64.`.
pub fn lower(cx: &mut Legalizer, name: &str, ty: Type, args: &[Value]) -> Option<Value> {
    if let (true, &[sum, data]) = (name.starts_with("crc32"), args) {
        let word = encode(&format!("{name} w0, w0, {}0", if name.ends_with('x') { 'x' } else { 'w' }))?;
        return (ty == Type::I32 && args.iter().all(|&arg| cx.is_legal(cx.b.type_of(arg))))
            .then(|| build(&mut cx.b, word, ty, &[sum, data]));
    }
    let families = ["neon.scalar.", "neon.", "sisd.", "crypto."];
    let stem = families.iter().find_map(|family| name.strip_prefix(family))?.split('.').next()?;
    let mnemonic = RENAMED.iter().find(|row| row.0 == stem).map_or(stem, |row| row.1);
    match (mnemonic, args) {
        _ if mnemonic.starts_with("ld") || mnemonic.starts_with("st") => access(cx, mnemonic, ty, args),
        (_, [tables @ .., indices]) if mnemonic.starts_with("tb") => {
            look_up(cx, mnemonic.starts_with("tbx"), ty, tables, *indices)
        }
        (_, &[vector]) if mnemonic.ends_with('v') => across(cx, mnemonic, ty, vector),
        ("pmull64", [_, _]) => instruction(cx, "pmull v0.1q, v0.1d, v0.1d", false, ty, args),
        // The form with a lane can name only half of the registers.
        ("sqdmulh" | "sqrdmulh", &[vector, source, lane]) => {
            let (element, lane) = (operand(ty.scalar())?, cx.module.as_u64(lane)?);
            let text = format!("dup {}, v0.{}[{lane}]", operand(ty)?, &element[..1]);
            let repeated = instruction(cx, &text, false, ty, &[source])?;
            spelled(cx, mnemonic, ty, &[vector, repeated], "")
        }
        (_, [operands @ .., amount]) if takes_amount(stem) => {
            let amount = cx.module.as_u64(cx.module.splat_lane(*amount))?;
            spelled(cx, mnemonic, ty, operands, &format!(", #{amount}"))
        }
        (_, &[float]) if mnemonic.starts_with("fcvt") && ty.is_int() => to_integer(cx, mnemonic, ty, float),
        _ => spelled(cx, mnemonic, ty, args, ""),
    }
}

fn takes_amount(stem: &str) -> bool {
    stem.contains("shr") || stem.contains("fx") || ["vsli", "vsri", "sqshlu", "xar"].contains(&stem)
}

/// Register 0 as an operand of this type.
fn operand(ty: Type) -> Option<String> {
    let letter = [(8, 'b'), (16, 'h'), (32, 's'), (64, 'd')].iter().find(|row| row.0 == ty.width())?.1;
    (!ty.is_aggregate() && !ty.is_scalable())
        .then(|| if ty.lanes() > 1 { format!("v0.{}{letter}", ty.lanes()) } else { format!("{letter}0") })
}

fn spelled(cx: &mut Legalizer, mnemonic: &str, ty: Type, args: &[Value], more: &str) -> Option<Value> {
    let is_tied = TIED.iter().any(|start| mnemonic.starts_with(start));
    let types = [ty].into_iter().chain(args.iter().skip(is_tied.into()).map(|&arg| cx.b.type_of(arg)));
    let mut operands = types.map(operand).collect::<Option<Vec<_>>>()?;
    // The hashes name their state as whole registers, and these others take lanes of any size.
    match mnemonic {
        "sha1c" | "sha1p" | "sha1m" => operands[0] = "q0".into(),
        "sha256h" | "sha256h2" | "sha512h" | "sha512h2" => operands.get_mut(..2)?.fill("q0".into()),
        "eor3" | "bcax" => operands.fill("v0.16b".into()),
        "saddlp" | "uaddlp" if ty.lanes() == 1 => operands[0] = "v0.1d".into(),
        _ => {}
    }
    instruction(cx, &format!("{mnemonic} {}{more}", operands.join(", ")), is_tied, ty, args)
}

/// Builds the instruction of this text, with every operand in a vector register.
fn instruction(cx: &mut Legalizer, text: &str, is_tied: bool, ty: Type, args: &[Value]) -> Option<Value> {
    let word = encode(text)?;
    let in_vector_register = |ty: Type| match ty {
        Type::I32 => Type::F32,
        Type::I64 => Type::F64,
        _ => ty,
    };
    let register = |&arg: &Value| {
        let [part] = *cx.parts(arg) else { return None };
        Some(cx.b.bitcast(part, in_vector_register(cx.b.type_of(part))))
    };
    let registers = args.iter().map(register).collect::<Option<Operands>>()?;
    let part = cx.parts(cx.module.undef(ty))[0];
    let part = cx.b.type_of(part);
    let result = build(&mut cx.b, word | u32::from(is_tied), in_vector_register(part), &registers);
    let result = cx.b.bitcast(result, part);
    Some(cx.pack(ty, &[result]))
}

/// Only the form that writes a general register converts between any two widths.
fn to_integer(cx: &mut Legalizer, mnemonic: &str, ty: Type, float: Value) -> Option<Value> {
    let (source, general) = (cx.b.type_of(float), if ty == Type::I64 { 'x' } else { 'w' });
    let word = encode(&format!("{mnemonic} {general}0, {}", operand(source)?))?;
    (matches!(ty, Type::I32 | Type::I64) && matches!(source, Type::F32 | Type::F64))
        .then(|| build(&mut cx.b, word, ty, &[float]))
}

/// Joins all lanes. For two lanes, and for sums of floats, there are only instructions on pairs.
fn across(cx: &mut Legalizer, mnemonic: &str, ty: Type, vector: Value) -> Option<Value> {
    let (source, stem) = (cx.b.type_of(vector), mnemonic.strip_suffix('v')?);
    let lane = if stem.ends_with('l') { Type::int(2 * source.width()) } else { source.scalar() };
    let whole = Type::vector(lane, 128 / lane.width().max(8));
    let total = match source.lanes() {
        2 if stem.ends_with('l') => instruction(cx, &format!("{stem}p v0.1d, v0.2s"), false, whole, &[vector])?,
        lanes if lanes == 2 || stem == "fadd" => {
            let pairs = |total, _| spelled(cx, &format!("{stem}p"), source, &[total, total], "");
            (0..lanes.ilog2()).try_fold(vector, pairs)?
        }
        _ => instruction(cx, &format!("{mnemonic} {}, {}", operand(lane)?, operand(source)?), false, whole, &[vector])?,
    };
    let total = cx.b.extract_element(total, 0);
    let extension = if stem.starts_with('s') { Opcode::SExt } else { Opcode::ZExt };
    if lane.is_int() && ty.is_int() { Some(cx.b.resize(extension, total, ty)) } else { (lane == ty).then_some(total) }
}

/// Each register of the table gets a lookup of its own, which leaves alone the lanes whose index is past it.
fn look_up(cx: &mut Legalizer, keeps_first: bool, ty: Type, operands: &[Value], indices: Value) -> Option<Value> {
    let (mut result, tables) = if keeps_first { (Some(*operands.first()?), &operands[1..]) } else { (None, operands) };
    let (lanes, bytes) = (operand(ty)?, integers(8));
    let indices = cx.parts(indices)[0];
    (cx.b.type_of(indices) == bytes).then_some(())?;
    for (&table, first) in tables.iter().zip((0..).step_by(16)) {
        let own = cx.b.binary_int(Opcode::Add, indices, -first);
        let text = format!("{} {lanes}, {{v0.16b}}, {lanes}", if result.is_some() { "tbx" } else { "tbl" });
        let args: Operands = result.into_iter().chain([table, own]).collect();
        result = Some(instruction(cx, &text, result.is_some(), ty, &args)?);
    }
    result
}

/// The loads and stores of several registers, as plain accesses and shuffles.
fn access(cx: &mut Legalizer, name: &str, ty: Type, args: &[Value]) -> Option<Value> {
    let (module, (&pointer, operands), is_load) = (cx.module, args.split_last()?, name.starts_with("ld"));
    let (count, kind) = match name[2..].strip_prefix("1x") {
        Some(count) => (count.parse().ok()?, "x"),
        None => (name.get(2..3)?.parse::<u32>().ok()?, &name[3..]),
    };
    let vector = if is_load { module.element_type(ty, 0)? } else { cx.b.type_of(*operands.first()?) };
    let fits = (2..=4).contains(&count) && vector.is_vector() && (!is_load || module.element_count(ty) == count.into());
    (fits && cx.b.type_of(pointer).is_ptr()).then_some(())?;
    let (lanes, b) = (vector.lanes(), &mut cx.b);
    let lane = operands.get(count as usize).and_then(|&lane| module.as_u64(lane)).map(|lane| lane as u32);
    let (all, size) = (Type::vector(vector.scalar(), count * lanes), module.store_size(vector.scalar()));
    // Where a register's lane is in memory.
    let place = |register: u32, lane: u32| if kind == "x" { register * lanes + lane } else { lane * count + register };
    let results: Operands = match (kind, is_load, lane) {
        ("" | "x", true, None) => {
            let whole = b.load(all, pointer, Align::ONE);
            (0..count)
                .map(|register| {
                    b.shuffle(whole, module.poison(all), (0..lanes).map(|lane| Some(place(register, lane))))
                })
                .collect()
        }
        ("" | "x", false, None) if operands.len() == count as usize => {
            let join = |b: &mut Builder, pair: &[Value]| {
                let lanes = b.type_of(pair[0]).lanes();
                b.shuffle(pair[0], pair[pair.len() - 1], (0..2 * lanes).map(Some))
            };
            let pairs: Operands = operands.chunks(2).map(|pair| join(b, pair)).collect();
            let (joined, mut order) = (join(b, &pairs), vec![None; all.lanes() as usize]);
            (0..all.lanes()).for_each(|index| order[place(index / lanes, index % lanes) as usize] = Some(index));
            let whole = b.shuffle(joined, module.poison(b.type_of(joined)), order);
            return Some(b.store(whole, pointer, Align::ONE).into());
        }
        ("r", true, None) | ("lane", _, Some(_)) => {
            let each = |register: u32| {
                let address = b.offset(pointer, u64::from(register) * size);
                let loaded = is_load.then(|| b.load(vector.scalar(), address, Align::ONE));
                match (loaded, lane) {
                    (Some(element), Some(lane)) => b.insert_element(operands[register as usize], element, lane),
                    (Some(element), None) => b.splat(vector, element),
                    (None, _) => {
                        let element = b.extract_element(operands[register as usize], lane.unwrap_or(0));
                        b.store(element, address, Align::ONE).into()
                    }
                }
            };
            (0..count).map(each).collect()
        }
        _ => return None,
    };
    Some(if is_load { cx.pack(ty, &results) } else { results[0] })
}

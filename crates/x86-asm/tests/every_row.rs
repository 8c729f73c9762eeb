//! Gives every row of the table random operands, and compares with `iced-x86` and the system's assembler.

mod common;

use fastrand::Rng;
use iced_x86::{Decoder, Formatter, MasmFormatter, MemorySizeOptions};
use object::{Object, ObjectSection};
use terrace_mc::{Context, Format};
use terrace_x86_asm::{Inst, MACHINE, Mem, Mnemonic, Operand, Reg, RegClass, Rounding, can_encode, emit};
use terrace_x86_row::{Row, Scheme, flag, kind};

fn random_address(rng: &mut Rng) -> Mem {
    let width = if rng.u8(..10) == 0 { 4 } else { 8 };
    let displacement = [0, rng.i32(-128..128), rng.i32(-130..130) << rng.u8(..7), rng.i32(..)][rng.usize(..4)];
    let mut mem = Mem::at(Reg::gpr(rng.u8(..16), width), displacement);
    match rng.u8(..10) {
        0 => mem.base = Some(Reg::RIP),
        1 => mem = Mem::absolute(displacement).indexed(Reg::gpr(rng.u8(5..16), 8), 2 << rng.u8(..3)),
        2 => mem.segment = Some(Reg::FS),
        3..7 => mem = mem.indexed(Reg::gpr(rng.u8(..16), width), 1 << rng.u8(..4)),
        _ => {}
    }
    mem
}

fn random_operand(rng: &mut Rng, row: &Row, accepts: u64, inst: &mut Inst) -> Operand {
    let kinds: Vec<u64> = (0..64).map(|bit| 1 << bit).filter(|kind| accepts & kind != 0).collect();
    let vectors = if row.scheme == Scheme::Evex { 32 } else { 16 };
    let mut any = |class, count: u8| Operand::Reg(Reg::new(class, rng.u8(..count)));
    match kinds[fastrand::usize(..kinds.len())] {
        kind::ABSENT => Operand::None,
        kind::R8 if fastrand::u8(..4) == 0 => any(RegClass::Gpr8High, 4),
        kind::R8 => any(RegClass::Gpr8, 16),
        kind::R16 => any(RegClass::Gpr16, 16),
        kind::R32 => any(RegClass::Gpr32, 16),
        kind::R64 => any(RegClass::Gpr64, 16),
        kind::XMM => any(RegClass::Xmm, vectors),
        kind::YMM => any(RegClass::Ymm, vectors),
        kind::ZMM => any(RegClass::Zmm, vectors),
        kind::MASK => any(RegClass::Mask, 8),
        kind::ST => any(RegClass::St, 8),
        kind::DEBUG => any(RegClass::Debug, 8),
        kind::CONTROL => Reg::new(RegClass::Control, [0, 2, 3, 4, 8][rng.usize(..5)]).into(),
        kind::SEGMENT => Reg::new(RegClass::Segment, rng.u8(2..6)).into(),
        kind::AL => Reg::AL.into(),
        kind::AX => Reg::AX.into(),
        kind::EAX => Reg::EAX.into(),
        kind::RAX => Reg::RAX.into(),
        kind::CL => Reg::CL.into(),
        kind::DX => Reg::DX.into(),
        kind::XMM0 => Reg::vector(0, 16).into(),
        kind::ST0 => Reg::ST0.into(),
        kind::FS => Reg::FS.into(),
        kind::GS => Reg::GS.into(),
        kind::ONE => Operand::Imm(1),
        kind::S8 | kind::S8_OF_16 | kind::S8_OF_32 => Operand::Imm(rng.i8(..).into()),
        kind::I8 => Operand::Imm(rng.u8(4..).into()),
        kind::I16 => Operand::Imm(rng.u16(..).into()),
        kind::I32 => Operand::Imm(rng.u32(..).into()),
        kind::S32 => Operand::Imm(rng.i32(..).into()),
        kind::I64 => Operand::Imm(rng.i64(..)),
        index @ (kind::VSIB_XMM | kind::VSIB_YMM | kind::VSIB_ZMM) => {
            let index = Reg::vector(rng.u8(..vectors), (index / kind::VSIB_XMM * 16) as u8);
            Mem::at(Reg::gpr(rng.u8(..16), 8), rng.i32(-600..600) * 4).indexed(index, 4).into()
        }
        element @ (kind::BROADCAST32 | kind::BROADCAST64) => {
            let size = if element == kind::BROADCAST32 { 4 } else { 8 };
            inst.evex.broadcast = row.memory_size / size;
            random_address(rng).sized(size).into()
        }
        _ => random_address(rng).sized(row.memory_size).into(),
    }
}

fn random_instruction(rng: &mut Rng, mnemonic: Mnemonic, row: &Row) -> Inst {
    let mut inst = Inst::nullary(mnemonic);
    inst.operands = row.accepts.map(|accepts| random_operand(rng, row, accepts, &mut inst));
    inst.evex.avoided = row.has(flag::VEX_ON_DEMAND);
    if row.scheme == Scheme::Evex {
        inst.evex.forced = true;
        inst.evex.mask = if rng.bool() { rng.u8(1..8) } else { 0 };
        inst.evex.zeroing = rng.u8(..4) == 0;
        let mode =
            if row.has(flag::ROUNDING) { [Rounding::Nearest, Rounding::Up][rng.usize(..2)] } else { Rounding::Current };
        inst.evex.rounding = (rng.u8(..3) == 0).then_some(mode);
    }
    inst
}

/// The registers of a gather must differ, and some others have a second encoding if they do not.
fn is_fair(inst: &Inst) -> bool {
    let registers = inst.operands().iter().filter_map(|operand| match operand {
        Operand::Reg(reg) => Some(reg.number),
        Operand::Mem(mem) => mem.index.map(|index| index.number),
        _ => None,
    });
    let registers: Vec<u8> = registers.collect();
    let repeats = (1..registers.len()).any(|index| registers[..index].contains(&registers[index]));
    let name = inst.mnemonic.name();
    let has_idle_segment = name == "lea" && inst.memory().is_some_and(|mem| mem.segment.is_some());
    !(has_idle_segment || repeats && (name.contains("gather") || name == "xchg" || name.starts_with('f')))
}

fn samples() -> Vec<Inst> {
    fastrand::seed(1);
    let mut rng = Rng::with_seed(2);
    let mut samples = Vec::new();
    for mnemonic in Mnemonic::all() {
        for row in mnemonic.rows().iter().filter(|row| row.accepts[0] != kind::TARGET) {
            let before = samples.len();
            let candidates = (0..200).map(|_| random_instruction(&mut rng, mnemonic, row));
            samples.extend(candidates.filter(|inst| can_encode(inst) && is_fair(inst)).take(6));
            assert!(samples.len() > before, "nothing fits a row of {mnemonic:?}");
        }
    }
    samples
}

/// Each instruction starts a slot of 16 bytes.
fn write(samples: &[Inst], format: Format) -> Vec<u8> {
    let context = Context::new(&MACHINE, format);
    let mut stream = context.stream();
    for inst in samples {
        emit(&mut stream, inst).unwrap();
        stream.align_with(16, terrace_mc::Fill::Byte(0xcc), None);
    }
    context.write([stream.finish().unwrap()]).unwrap()
}

fn slots(object: &[u8]) -> Vec<&[u8]> {
    object::File::parse(object).unwrap().section_by_name(".text").unwrap().data().unwrap().chunks(16).collect()
}

/// What `iced-x86` reads in a slot, in Intel syntax, and its length.
fn decode(slot: &[u8]) -> (String, usize) {
    let mut formatter = MasmFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_rip_relative_addresses(true);
    options.set_memory_size_options(MemorySizeOptions::Always);
    let mut text = String::new();
    let mut decoder = Decoder::new(64, slot, 0);
    let mut inst = decoder.decode();
    if inst.code() == iced_x86::Code::Wait && slot[1] != 0xcc {
        text.push_str("fwait; ");
        inst = decoder.decode();
    }
    formatter.format(&inst, &mut text);
    (text, decoder.position())
}

/// Encodings may differ if they mean the same and ours is as short, or if the operands commute.
fn are_equivalent(ours: &[u8], theirs: &[u8]) -> bool {
    let ((our_text, our_length), (their_text, their_length)) = (decode(ours), decode(theirs));
    let [mut our_words, mut their_words] =
        [&our_text, &their_text].map(|text| text.split([' ', ',']).collect::<Vec<_>>());
    // LLVM swaps the sources of a VEX instruction where that allows the short prefix.
    let is_swapped = our_text != their_text && our_text.starts_with('v') && their_length < our_length;
    if is_swapped || matches!(our_words[0], "xchg" | "test") {
        our_words.sort();
        their_words.sort();
    }
    our_words == their_words && (our_length <= their_length || is_swapped)
}

fn assert_same(samples: &[Inst], ours: &[u8], theirs: &[u8]) {
    assert_eq!(slots(ours).len(), slots(theirs).len());
    let differences: Vec<String> = (samples.iter().zip(slots(ours)).zip(slots(theirs)))
        .filter(|&((_, ours), theirs)| ours != theirs && !are_equivalent(ours, theirs))
        .map(|((inst, ours), theirs)| format!("{inst}: {:?} against {:?}", decode(ours), decode(theirs)))
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn printed_text_assembles_to_the_encoded_bytes() {
    let samples = samples();
    let (object, text) = (write(&samples, Format::Object), write(&samples, Format::Assembly));
    assert_same(&samples, &object, &common::terrace(&text, Format::Object).unwrap());
}

#[test]
fn the_system_assembler_agrees() {
    // LLVM does not know the first three, and unlike GNU as gives the others, and moves of a segment, a needless REX.W.
    let disputed = ["int1", "ud0", "rex", "sldt", "str"];
    let reads_segment = |inst: &Inst| {
        matches!(
            inst.operands,
            [Operand::Reg(Reg { class: RegClass::Gpr64, .. }), Operand::Reg(Reg { class: RegClass::Segment, .. }), ..]
        )
    };
    let mut samples = samples();
    samples.retain(|inst| !disputed.contains(&inst.mnemonic.name()) && !reads_segment(inst));
    assert_same(&samples, &write(&samples, Format::Object), &common::reference(&write(&samples, Format::Assembly)));
}

/// Whatever `iced-x86` reads in the bytes must give them again, which also tries the Intel parser on every row.
#[test]
fn iced_reads_back_what_was_encoded() {
    let prefixes = ["lock", "rep", "repne", "data16", "addr32", "rex64", "rex", "cs", "ds", "fs", "gs"];
    // It spells these in ways that GNU as does not know.
    let spelled_otherwise = ["retfq", "xlatb", "pushfw", "popfw", "movdir64b"];
    let mut samples = samples();
    samples
        .retain(|inst| !prefixes.contains(&inst.mnemonic.name()) && !spelled_otherwise.contains(&inst.mnemonic.name()));
    let object = write(&samples, Format::Object);
    let mut source = String::from(".intel_syntax noprefix\n");
    let mut refused = Vec::new();
    for (inst, slot) in samples.iter().zip(slots(&object)) {
        let text = decode(slot).0.replace("fpuenv28 ptr", "").replace("fpustate108 ptr", "").replace(" bcst ", " ptr ");
        let text = if inst.evex.broadcast == 0 {
            text
        } else {
            text.replace(']', &format!("]{{1to{}}}", inst.evex.broadcast))
        };
        let line = format!(
            "{}{text}\n.p2align 4, 0xcc\n",
            if inst.evex.forced {
                "{evex} "
            } else if inst.evex.avoided {
                "{vex} "
            } else {
                ""
            }
        );
        refused.extend(
            common::terrace(format!(".intel_syntax; {line}").as_bytes(), Format::Object).err().map(|error| error.0),
        );
        source += &line;
    }
    assert!(refused.is_empty(), "{}", refused.join("\n"));
    assert_same(&samples, &object, &common::terrace(source.as_bytes(), Format::Object).unwrap());
}

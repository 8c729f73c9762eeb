//! The table and the assembler against `llvm-mc`, and the printer against GNU as.

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use std::process::Command;
use terrace_aarch64_asm::{MACHINE, assemble_module, disassemble, examples};
use terrace_mc::{Context, Format};

const LLVM: &[&str] = &["llvm-mc-22", "-triple=aarch64-linux-gnu", "-mattr=+all", "-filetype=obj"];
const GNU: &[&str] = &["aarch64-linux-gnu-as"];

fn ours(text: &str, format: Format) -> terrace_mc::Result<Vec<u8>> {
    let context = Context::new(&MACHINE, format);
    context.write([assemble_module(&context, text.as_bytes())?.0])
}

fn theirs(command: &[&str], text: &[u8]) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.s"), text).unwrap();
    let mut assembler = Command::new(command[0]);
    let output = assembler.args(&command[1..]).args(["a.s", "-o", "a.o"]).current_dir(&folder).output().unwrap();
    std::fs::read(folder.path().join("a.o")).map_err(|_| String::from_utf8_lossy(&output.stderr).into())
}

/// The words of `.text`, and its relocations.
fn contents(bytes: &[u8]) -> (Vec<u32>, Vec<String>) {
    let file = object::read::elf::ElfFile64::<object::Endianness>::parse(bytes).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let describe = |(offset, relocation): (u64, object::Relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { panic!("a relocation has no symbol") };
        let name = file.symbol_by_index(index).unwrap().name().unwrap();
        format!("{offset} {:?} {name} {}", relocation.flags(), relocation.addend())
    };
    let words = text.data().unwrap().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    (words.collect(), text.relocations().map(describe).collect())
}

#[test]
fn every_form_has_the_encoding_that_llvm_gives_it() {
    let mut random = fastrand::Rng::with_seed(7);
    // LLVM refuses an access whose registers overlap, so the four fields for registers differ.
    let mut operands = || loop {
        let bits = random.u32(..);
        let fields = [0, 5, 10, 16].map(|lowest| bits >> lowest & 31);
        if (1..4).all(|index| !fields[..index].contains(&fields[index])) {
            break bits;
        }
    };
    let mut lines: Vec<_> = (0..4).flat_map(|_| examples(&mut operands)).collect();
    // These pairs of alias and operand may be read as another instruction with the same effect.
    let is_ambiguous = |text: &str| {
        ["mov\t", "ldr", "str", "tbz\tx", "tbnz\tx", "add", "sub", "cm"].iter().any(|start| text.starts_with(start))
    };
    let printed: Vec<_> = lines.iter().map(|line| (disassemble(line.1).expect(&line.0), line.1)).collect();
    let first_printed = lines.len();
    lines.extend(printed);
    let text: String = lines.iter().map(|line| format!("{}\n", line.0)).collect();
    let own = contents(&ours(&text, Format::Object).unwrap()).0;
    let llvm = contents(&theirs(LLVM, text.as_bytes()).unwrap_or_else(|error| panic!("{error}"))).0;
    assert!(lines.len() > 15_000 && own.len() == lines.len());
    let mut wrong = String::new();
    for (index, (((text, word), own), llvm)) in lines.iter().zip(own).zip(llvm).enumerate() {
        if own != llvm || own != *word && (index >= first_printed || !is_ambiguous(text)) {
            wrong += &format!("{text}: made from {word:08x}, read as {own:08x}, and by LLVM as {llvm:08x}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

const PROGRAM: &str = "
# a comment
start: ADD X0, SP, 16 // another
    .macro twice reg; add \\reg, \\reg, #(1 << 12); add \\reg, \\reg, #-1; .endm
    twice w3
counter .req x9
1:  subs counter, counter, #1; b.ne 1b; bcs 2f; cbz w0, 2f; tbnz x1, #40, 1b; adr x2, start; ldr w1, 2f
    bl outside; b outside
    adrp x0, variable+8; add x0, x0, :lo12:variable+8; ldrh w1, [x0, #:lo12:variable]; str q1, [x0, :lo12:variable]
    adrp x0, :got:variable; ldr x0, [x0, :got_lo12:variable]
    adrp x0, :gottprel:local; ldr x0, [x0, :gottprel_lo12:local]
    add x0, x0, :tprel_hi12:local; add x0, x0, :tprel_lo12_nc:local
    adrp x0, :tlsdesc:local; ldr x1, [x0, :tlsdesc_lo12:local]; add x0, x0, :tlsdesc_lo12:local
    .tlsdesccall local
    blr x1
    stp fp, lr, [sp, -16]!; ldr x0, [x1, -8]; ldxr x0, [x1, #0]; mov w0, -1; mov x0, 0xFF00FF00FF00FF00; mov x1, sp
    ld1 {v0.4s-v3.4s}, [x0], #64; fmov d0, 1.5; mrs x0, TPIDR_EL0; mrs x1, s3_3_c13_c0_2; .inst 0xd503201f
    .align 4
2:  .word 5, 2b - start; .xword variable
";

#[test]
fn a_program_has_the_bytes_and_relocations_of_llvm_and_prints_for_gnu() {
    let expected = contents(&theirs(LLVM, PROGRAM.as_bytes()).unwrap());
    assert_eq!(contents(&ours(PROGRAM, Format::Object).unwrap()), expected);
    assert_eq!(contents(&theirs(GNU, &ours(PROGRAM, Format::Assembly).unwrap()).unwrap()), expected);
}

#[test]
fn faults_are_named() {
    for (text, message) in [
        ("frob x0", "unknown instruction `frob`"),
        ("add x0, w1, x2", "no form of `add` takes these operands"),
        ("and x0, x1, #0x12345", "no form of `and`"),
        ("ldp x0, x1, [sp, #4]", "no form of `ldp`"),
        ("b 1b", "no label `1:` comes before"),
        ("tbz x0, #1, 1f; .skip 40000; 1:", "cannot reach 40004 bytes"),
    ] {
        let error = ours(text, Format::Object).unwrap_err().0;
        assert!(error.contains(message), "{text}: {error}");
    }
}

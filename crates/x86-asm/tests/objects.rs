//! Compares whole objects with those of the system's assembler, and checks what bad text is told.

mod common;

use common::{reference, terrace};
use object::{Object, ObjectComdat, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};
use std::fmt::Write;
use terrace_mc::Format;

/// All that matters to a linker, without the order of sections and symbols.
fn describe(object: &[u8]) -> String {
    let file = object::File::parse(object).unwrap();
    let section_name = |index| file.section_by_index(index).unwrap().name().unwrap();
    let place = |symbol: &object::Symbol| (symbol.section_index().map(section_name), symbol.address());
    let mut lines = Vec::new();
    for section in file.sections().filter(|section| section.size() != 0) {
        let object::SectionFlags::Elf { sh_flags } = section.flags() else { panic!("not ELF") };
        let name = section.name().unwrap();
        if sh_flags & 2 == 0 || name.starts_with(".note") {
            continue;
        }
        let data = section.data().unwrap();
        // Assemblers pad the last unwind entry differently.
        let is_unwind = name == ".eh_frame";
        if is_unwind {
            let common_size = usize::from(data[0]) + 4;
            let unpadded = |entry: &[u8]| entry[..=entry.iter().rposition(|&byte| byte != 0).unwrap()].to_vec();
            lines.push(format!(
                "{name} {:x?} {:x?}",
                unpadded(&data[4..common_size]),
                unpadded(&data[common_size + 8..])
            ));
        } else {
            lines.push(format!("{name} flags {sh_flags:#x} size {}", section.size()));
            lines.extend(data.chunks(16).enumerate().map(|(row, bytes)| format!("{name} {row:03x}0: {bytes:x?}")));
        }
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { panic!("no symbol") };
            let symbol = file.symbol_by_index(index).unwrap();
            let target = match place(&symbol) {
                (Some(section), address) if symbol.is_local() => (section, address as i64 + relocation.addend()),
                _ => (symbol.name().unwrap(), relocation.addend()),
            };
            lines.push(format!("{name}+{:#x} {:?} {target:?}", if is_unwind { 0 } else { offset }, relocation.flags()));
        }
    }
    for symbol in file.symbols().filter(|symbol| !matches!(symbol.kind(), SymbolKind::Section | SymbolKind::File)) {
        let name = symbol.name().unwrap();
        let is_constant = symbol.section() == object::SymbolSection::Absolute;
        if !name.starts_with(".L") && name != "_GLOBAL_OFFSET_TABLE_" && !is_constant {
            lines.push(format!("{name} {:?} {:?} size {}", symbol.flags(), place(&symbol), symbol.size()));
        }
    }
    lines.extend(file.comdats().map(|group| format!("group {:?} of {}", group.name(), group.sections().count())));
    lines.sort();
    lines.join("\n")
}

#[track_caller]
fn assert_same(ours: &[u8], theirs: &[u8]) {
    let (ours, theirs) = (describe(ours), describe(theirs));
    let only = |a: &str, b: &str| a.lines().filter(|line| !b.contains(line)).collect::<Vec<_>>().join("\n");
    assert!(ours == theirs, "only ours:\n{}\nonly theirs:\n{}", only(&ours, &theirs), only(&theirs, &ours));
}

fn check(source: &str) {
    let expected = reference(source.as_bytes());
    assert_same(&terrace(source.as_bytes(), Format::Object).unwrap(), &expected);
    let printed = terrace(source.as_bytes(), Format::Assembly).unwrap();
    assert_same(&reference(&printed), &expected);
    assert_same(&terrace(&printed, Format::Object).unwrap(), &expected);
}

#[test]
fn data_and_symbols() {
    check(include_str!("sources/data.s"));
}

#[test]
fn macros_and_conditions() {
    check(include_str!("sources/macros.s"));
}

#[test]
fn code_and_unwind_tables() {
    check(include_str!("sources/code.s"));
}

#[test]
fn intel_syntax() {
    check(include_str!("sources/intel.s"));
}

#[test]
fn a_byte_order_mark_and_windows_line_ends_change_nothing() {
    let source = include_str!("sources/macros.s");
    let saved = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    assert_eq!(terrace(saved.as_bytes(), Format::Object), terrace(source.as_bytes(), Format::Object));
}

#[test]
fn random_branches_relax_as_in_the_system_assembler() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut source = String::new();
    for block in 0..2000usize {
        let target = (block + rng.usize(..16)).saturating_sub(8).min(1999);
        let jump = if rng.bool() { "jmp" } else { "jne" };
        writeln!(source, ".L{block}: .skip {}, 0x90; {jump} .L{target}", rng.u8(1..30)).unwrap();
    }
    check(&source);
}

/// Each branch goes out of range only once the next one has grown.
#[test]
fn a_chain_of_growing_branches_settles() {
    let links: String = (1..=500).map(|link| format!("jmp .L{link}; .L{}: .skip 125, 0x90\n", link - 1)).collect();
    check(&(links + ".skip 9, 0x90; .L500:\n"));
}

#[test]
fn bad_text_is_told_what_was_expected() {
    let cases = [
        ("nop\nfrob %eax", "line 2 of the assembly, `frob %eax`: unknown instruction `frob`"),
        ("addl %rax, %rbx", "`addl` does not take operands of these kinds and sizes"),
        ("lea (%rax)", "`lea` takes 2 operands, but has 1"),
        ("inc (%rax)", "ambiguous; expected a suffix"),
        ("mov %eex, %eax", "expected a register, but found `eex`"),
        ("mov (%rax,%rbx,3), %eax", "expected a scale of 1, 2, 4 or 8"),
        ("mov (%rax,%rsp), %eax", "the stack pointer cannot be an index"),
        ("mov %ah, %sil", "cannot be used with a REX prefix"),
        ("mov 0x100000000(%rax), %eax", "does not fit in 32 signed bits"),
        ("jmp 1f", "no label `1:` follows"),
        ("jmp .Lnowhere", "a private label is used but never defined"),
        ("loop 1f; .skip 200; 1:", "does not fit in a field of 8 bits"),
        ("a: a:", "symbol `a` is defined twice"),
        (".byte 256", "does not fit in a field of 8 bits"),
        (".long 1 / 0", "division by zero"),
        (".long (1", "expected `)`"),
        (".set a, b; .set b, a; .long a", "refers to itself"),
        (".bss; .byte 1", "can hold only zeros"),
        (".balign 3", "not a power of two"),
        (".skip -1", "cannot add -1 bytes"),
        (".ascii \"open", "expected the closing `\"`"),
        (".macro again; again; .endm; again", "nest more than 256 deep"),
        (".rept 1000000000; nop; .endr", "expand to more than 64 MiB"),
        (".rept 2; nop", "expected `.endr`"),
        (".if 1", "has no `.endif`"),
        (".cfi_def_cfa_offset 8", "needs a `.cfi_startproc`"),
        (".frob", "unknown directive `.frob`"),
    ];
    for (source, expected) in cases {
        let message = terrace(source.as_bytes(), Format::Object).expect_err(source).0;
        assert!(message.contains(expected), "{source}: {message}");
    }
}

#[test]
fn damaged_text_never_panics() {
    let sources = [
        include_str!("sources/data.s"),
        include_str!("sources/code.s"),
        include_str!("sources/intel.s"),
        include_str!("sources/macros.s"),
    ];
    let mut rng = fastrand::Rng::with_seed(4);
    let mut refused = 0;
    for round in 0..2000 {
        let mut text = sources[round % sources.len()].as_bytes().to_vec();
        for _ in 0..rng.u8(1..3) {
            let (at, from) = (rng.usize(..text.len()), rng.usize(..text.len()));
            if rng.bool() { text[at] = text[from] } else { _ = text.remove(at) }
        }
        refused += usize::from(terrace(&text, if round % 5 == 0 { Format::Assembly } else { Format::Object }).is_err());
    }
    assert!((500..2000).contains(&refused), "{refused}");
}

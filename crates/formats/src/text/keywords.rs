//! The words of `.ll` text that the IR has no name for. Each table serves the parser and the printer.

use terrace_ir::{Flags, Opcode};

/// `riscv_vls_cc(32)`; each doubling of the length is the next number.
pub const FIRST_RISCV_VLS: u16 = 112;

// In the tables of bits below, a name for several bits comes before the names of its parts.

/// The flags that an instruction with this opcode is written with, in the order of writing.
pub fn flags_of(opcode: Opcode) -> &'static [(&'static str, Flags)] {
    const ADDRESS: &[(&str, Flags)] =
        &[("inbounds", Flags::INBOUNDS.union(Flags::NUSW)), ("nusw", Flags::NUSW), ("nuw", Flags::NUW)];
    const FLOAT: &[(&str, Flags)] = &[
        ("fast", Flags::FAST),
        ("reassoc", Flags::REASSOC),
        ("nnan", Flags::NO_NANS),
        ("ninf", Flags::NO_INFS),
        ("nsz", Flags::NO_SIGNED_ZEROS),
        ("arcp", Flags::RECIPROCAL),
        ("contract", Flags::CONTRACT),
        ("afn", Flags::APPROXIMATE),
    ];
    match opcode.allowed_flags() {
        allowed if allowed.contains(Flags::INBOUNDS) => ADDRESS,
        allowed if allowed.contains(Flags::FAST) => FLOAT,
        allowed if allowed.contains(Flags::NSW) => &[("nuw", Flags::NUW), ("nsw", Flags::NSW)],
        Flags::EXACT => &[("exact", Flags::EXACT)],
        Flags::DISJOINT => &[("disjoint", Flags::DISJOINT)],
        Flags::NNEG => &[("nneg", Flags::NNEG)],
        Flags::SAME_SIGN => &[("samesign", Flags::SAME_SIGN)],
        Flags::VOLATILE => &[("volatile", Flags::VOLATILE)],
        _ => &[],
    }
}

#[rustfmt::skip]
pub const FLOAT_CLASSES: &[(&str, u64)] = &[
    ("all", 0x3FF), ("nan", 3), ("snan", 1), ("qnan", 2), ("inf", 0x204), ("ninf", 4), ("pinf", 0x200),
    ("zero", 0x60), ("nzero", 0x20), ("pzero", 0x40), ("sub", 0x90), ("nsub", 0x10), ("psub", 0x80),
    ("norm", 0x108), ("nnorm", 8), ("pnorm", 0x100),
];

pub const ALLOCATION_KINDS: &[(&str, u64)] =
    &[("alloc", 1), ("realloc", 2), ("free", 4), ("uninitialized", 8), ("zeroed", 16), ("aligned", 32)];

/// `captures` has four such bits for the returned pointer, and four above them for everything else.
pub const CAPTURES: &[(&str, u64)] =
    &[("address", 3), ("address_is_null", 1), ("provenance", 12), ("read_provenance", 4)];

/// `memory` has two bits, one of these accesses, for each location.
pub const MEMORY_ACCESSES: [&str; 4] = ["none", "read", "write", "readwrite"];
/// The location without a name stands for all other memory.
pub const MEMORY_LOCATIONS: [&str; 6] = ["argmem", "inaccessiblemem", "errnomem", "", "target_mem0", "target_mem1"];
/// The lowest bit of each location.
pub const EVERY_LOCATION: u64 = 0x555;

/// The names of `table` that together make up `bits`.
pub fn names_of_bits(table: &[(&'static str, u64)], mut bits: u64) -> Vec<&'static str> {
    let mut covers = |each: u64| (bits & each == each).then(|| bits &= !each).is_some();
    table.iter().filter(|entry| covers(entry.1)).map(|entry| entry.0).collect()
}

//! The words of `.ll` text that the IR has no name for. Each table serves the parser and the printer.

use terrace_ir::{Flags, Opcode};

/// Any other is written `cc N`.
#[rustfmt::skip]
pub const CALLING_CONVENTIONS: &[(&str, u16)] = &[
    ("ccc", 0), ("fastcc", 8), ("coldcc", 9), ("ghccc", 10), ("anyregcc", 13), ("preserve_mostcc", 14),
    ("preserve_allcc", 15), ("swiftcc", 16), ("cxx_fast_tlscc", 17), ("tailcc", 18), ("cfguard_checkcc", 19),
    ("swifttailcc", 20), ("preserve_nonecc", 21), ("x86_stdcallcc", 64), ("x86_fastcallcc", 65), ("arm_apcscc", 66),
    ("arm_aapcscc", 67), ("arm_aapcs_vfpcc", 68), ("msp430_intrcc", 69), ("x86_thiscallcc", 70), ("ptx_kernel", 71),
    ("ptx_device", 72), ("spir_func", 75), ("spir_kernel", 76), ("intel_ocl_bicc", 77), ("x86_64_sysvcc", 78),
    ("win64cc", 79), ("x86_vectorcallcc", 80), ("hhvmcc", 81), ("hhvm_ccc", 82), ("x86_intrcc", 83), ("avr_intrcc", 84),
    ("avr_signalcc", 85), ("amdgpu_vs", 87), ("amdgpu_gs", 88), ("amdgpu_ps", 89), ("amdgpu_cs", 90),
    ("amdgpu_kernel", 91), ("x86_regcallcc", 92), ("amdgpu_hs", 93), ("amdgpu_ls", 95), ("amdgpu_es", 96),
    ("aarch64_vector_pcs", 97), ("aarch64_sve_vector_pcs", 98), ("amdgpu_gfx", 100),
    ("aarch64_sme_preservemost_from_x0", 102), ("aarch64_sme_preservemost_from_x2", 103), ("amdgpu_cs_chain", 104),
    ("amdgpu_cs_chain_preserve", 105), ("m68k_rtdcc", 106), ("graalcc", 107), ("riscv_vector_cc", 110),
    ("aarch64_sme_preservemost_from_x1", 111), ("amdgpu_gfx_whole_wave", 124), ("cheriot_compartmentcallcc", 125),
    ("cheriot_compartmentcalleecc", 126), ("cheriot_librarycallcc", 127),
];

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

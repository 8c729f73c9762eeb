//! How bitcode numbers opcodes, flags and linkages. Each table serves the reader and the writer.

use super::codes::ty;
use terrace_ir::Opcode::{self, *};
use terrace_ir::{Flags, Linkage, Type};
use terrace_support::SmallVec;

pub const INT_BINARIES: [Opcode; 13] = [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor];
/// Floats take the codes of the signed integer operations.
pub const FLOAT_BINARIES: [Option<Opcode>; 7] =
    [Some(FAdd), Some(FSub), Some(FMul), None, Some(FDiv), None, Some(FRem)];

pub const CASTS: [Opcode; 14] = [
    Trunc,
    ZExt,
    SExt,
    FPToUI,
    FPToSI,
    UIToFP,
    SIToFP,
    FPTrunc,
    FPExt,
    PtrToInt,
    IntToPtr,
    BitCast,
    AddrSpaceCast,
    PtrToAddr,
];

/// The code of a binary operation or a cast.
pub fn encode_opcode(opcode: Opcode) -> u64 {
    let among = |table: &[Opcode]| table.iter().position(|&each| each == opcode);
    let float = || FLOAT_BINARIES.iter().position(|&each| each == Some(opcode));
    among(&INT_BINARIES).or_else(|| among(&CASTS)).or_else(float).expect("a binary operation or a cast") as u64
}

pub const SIMPLE_TYPES: [(Type, u32); 12] = [
    (Type::VOID, ty::VOID),
    (Type::LABEL, ty::LABEL),
    (Type::METADATA, ty::METADATA),
    (Type::TOKEN, ty::TOKEN),
    (Type::X86_AMX, ty::X86_AMX),
    (Type::HALF, ty::HALF),
    (Type::BFLOAT, ty::BFLOAT),
    (Type::X86_FP80, ty::X86_FP80),
    (Type::FP128, ty::FP128),
    (Type::PPC_FP128, ty::PPC_FP128),
    (Type::F32, ty::FLOAT),
    (Type::F64, ty::DOUBLE),
];

pub const LINKAGES: [(Linkage, u64); 11] = [
    (Linkage::External, 0),
    (Linkage::Appending, 2),
    (Linkage::Internal, 3),
    (Linkage::ExternWeak, 7),
    (Linkage::Common, 8),
    (Linkage::Private, 9),
    (Linkage::AvailableExternally, 12),
    (Linkage::WeakAny, 16),
    (Linkage::WeakOdr, 17),
    (Linkage::LinkOnceAny, 18),
    (Linkage::LinkOnceOdr, 19),
];

/// The predicate code of `icmp eq`; those of `fcmp` start at 0.
pub const FIRST_INT_PREDICATE: u64 = 32;
/// Stands before a metadata operand in an operand bundle.
pub const BUNDLE_METADATA: u64 = 0x8000_0000;
/// The `memory` attribute keeps its version in its top byte.
pub const MEMORY_VERSION: u64 = 1 << 56;

/// Bits of a call's word of markers, around its calling convention.
pub mod call {
    pub const TAIL: u64 = 1;
    pub const MUST_TAIL: u64 = 1 << 14;
    pub const EXPLICIT_TYPE: u64 = 1 << 15;
    pub const NO_TAIL: u64 = 1 << 16;
    pub const HAS_FLAGS: u64 = 1 << 17;
    pub const INVOKE_EXPLICIT_TYPE: u64 = 1 << 13;
}

/// Bits of an `alloca`'s word of markers. Its alignment has five bits below them and three above.
pub mod alloca {
    pub const INALLOCA: u64 = 1 << 5;
    pub const EXPLICIT_TYPE: u64 = 1 << 6;
    pub const SWIFTERROR: u64 = 1 << 7;
}

/// What each bit of an instruction's word of flags means, from the lowest.
#[inline]
fn flag_bits(opcode: Opcode) -> &'static [Flags] {
    match opcode {
        Add | Sub | Mul | Shl | Trunc => &[Flags::NUW, Flags::NSW],
        UDiv | SDiv | LShr | AShr => &[Flags::EXACT],
        Or => &[Flags::DISJOINT],
        ZExt | UIToFP => &[Flags::NNEG],
        ICmp => &[Flags::SAME_SIGN],
        Gep | PtrAdd => const { &[Flags::INBOUNDS.union(Flags::NUSW), Flags::NUSW, Flags::NUW] },
        _ if opcode.allowed_flags().contains(Flags::FAST) => &[
            Flags::FAST,
            Flags::NO_NANS,
            Flags::NO_INFS,
            Flags::NO_SIGNED_ZEROS,
            Flags::RECIPROCAL,
            Flags::CONTRACT,
            Flags::APPROXIMATE,
            Flags::REASSOC,
        ],
        _ => &[],
    }
}

#[inline]
pub fn decode_flags(opcode: Opcode, word: u64) -> Flags {
    if word == 0 {
        return Flags::empty();
    }
    flag_bits(opcode).iter().enumerate().filter(|&(bit, _)| word >> bit & 1 != 0).map(|(_, &flags)| flags).collect()
}

pub fn encode_flags(opcode: Opcode, flags: Flags) -> u64 {
    let bits = flag_bits(opcode).iter().enumerate().filter(|&(_, &each)| flags.contains(each) && each != Flags::FAST);
    bits.map(|(bit, _)| 1 << bit).sum()
}

pub use terrace_ir::decode_signed;

#[inline]
pub fn encode_signed(value: i64) -> u64 {
    value.unsigned_abs() << 1 | u64::from(value < 0)
}

/// Each word of a wide integer is encoded as a signed number.
pub fn decode_wide(words: &[u64]) -> SmallVec<[u64; 2]> {
    words.iter().map(|&word| decode_signed(word) as u64).collect()
}

/// Leaves out the zero words at the top.
pub fn encode_wide(words: &[u64]) -> impl ExactSizeIterator<Item = u64> {
    let active = words.iter().rposition(|&word| word != 0).map_or(1, |last| last + 1);
    words[..active].iter().map(|&word| encode_signed(word as i64))
}

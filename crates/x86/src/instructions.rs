//! The x86 side of a machine function: its pseudo-instructions, the tables that its operands index, and how an
//! instruction becomes one that the encoder takes.

use crate::features::Features;
use crate::frame::Frame;
use crate::registers::{CALLEE_SAVED, MASK, view};
use terrace_codegen::native::{self, Constant};
use terrace_machine::*;
use terrace_mc::Modifier;
use terrace_x86_asm::{self as asm, Cond, Mem, Mnemonic, Prefix};

/// Opcodes for more than one instruction, or for none that is known before the frame is. The rest are mnemonics.
///
/// The variant of a call, tail call or return has bit 0 set if it passes a vector wider than `xmm`.
pub mod pseudo {
    pub use terrace_codegen::native::pseudo::*;

    /// `[destination, source]`: a move if the variant's condition holds, made by jumping over it.
    pub const MOVE_IF: u16 = FIRST_OWN;
    /// Stores where to resume in the buffer that `rcx` points to. Leaves 0 in `eax`, or 1 when it is resumed.
    pub const SET_JUMP: u16 = FIRST_OWN + 1;
    /// Resumes at the buffer that `rcx` points to.
    pub const LONG_JUMP: u16 = FIRST_OWN + 2;
}

/// Bits of an instruction's variant.
pub mod variant {
    pub const LOCK: u8 = 1;
    pub const REPEAT: u8 = 2;
    /// The instruction means something else with a memory operand.
    pub const NO_FOLD: u8 = 4;
    /// The lanes that the write mask leaves out become zero.
    pub const ZEROING: u8 = 8;
    /// An indirect jump or call that branch tracking does not check.
    pub const NO_TRACK: u8 = 16;
    /// A call that may also be returned from by an indirect jump, as `setjmp` is.
    pub const RETURNS_TWICE: u8 = 32;
}

/// A condition on the flags. After those of [`Cond`] come the two that a float comparison needs two tests for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub u8);

impl Condition {
    pub const ORDERED_EQUAL: Condition = Condition(16);
    pub const UNORDERED_OR_UNEQUAL: Condition = Condition(17);

    pub fn negated(self) -> Condition {
        Condition(self.0 ^ 1)
    }

    /// The tests of which any one makes this hold; `None` if it takes two together, as its negation then does not.
    pub fn alternatives(self) -> Option<&'static [Cond]> {
        match self {
            Self::ORDERED_EQUAL => None,
            Self::UNORDERED_OR_UNEQUAL => Some(&[Cond::Ne, Cond::P]),
            Condition(code) => Some(&Cond::ALL[code as usize..=code as usize]),
        }
    }
}

impl From<Cond> for Condition {
    fn from(cond: Cond) -> Self {
        Condition(cond as u8)
    }
}

pub struct Tables {
    pub shared: native::Tables,
    pub features: Features,
    /// Whether registers wider than `xmm` are used, whose upper halves slow down code without AVX.
    pub uses_wide_vectors: bool,
}

impl std::ops::Deref for Tables {
    type Target = native::Tables;

    #[inline]
    fn deref(&self) -> &native::Tables {
        &self.shared
    }
}

impl Tables {
    #[inline]
    pub fn vex(&self, mnemonic: Mnemonic) -> Mnemonic {
        vex(self.features, mnemonic)
    }

    #[inline]
    pub fn convert(
        &self,
        function: &MachineFunction,
        frame: Option<&Frame>,
        mnemonic: Mnemonic,
        operands: &[Operand],
    ) -> asm::Inst {
        convert(self, self.features, function, frame, mnemonic, operands)
    }
}

/// The memory that holds a constant, or whose address it is. Before there is a frame, all slots are alike.
pub fn constant_memory(tables: &native::Tables, recipe: Recipe, frame: Option<&Frame>) -> Mem {
    match tables.constants[recipe] {
        Constant::Address(target, displacement) => Mem { displacement, ..Mem::rip(target) },
        Constant::Indirect(symbol) => Mem::rip(symbol).with(Modifier::GotPcRel),
        Constant::Pooled(symbol, _) => Mem::rip(symbol),
        Constant::SlotAddress(slot, offset) => slot_memory(frame, slot, offset),
        Constant::Argument(slot, _) => slot_memory(frame, slot, 0),
        other => unreachable!("{other:?} has no memory"),
    }
}

/// The encoder's form of an instruction with these operands. Virtual registers stand as any real one would.
#[inline]
pub fn convert(
    tables: &native::Tables,
    features: Features,
    function: &MachineFunction,
    frame: Option<&Frame>,
    mnemonic: Mnemonic,
    operands: &[Operand],
) -> asm::Inst {
    let mut inst = asm::Inst::nullary(mnemonic);
    let mut count = 0usize;
    let real = |reg: Reg| if reg.is_real() { reg } else { function.regs[reg].allowed.first().unwrap_or(reg) };
    for &operand in operands {
        let converted = match (operand, inst.operands.get_mut(count.wrapping_sub(1))) {
            (Operand::Reg { reg, role: Role::Base, .. }, Some(asm::Operand::Mem(mem))) => {
                mem.base = Some(view(real(reg), 8));
                continue;
            }
            (Operand::Reg { reg, role: Role::Index, size }, Some(asm::Operand::Mem(mem))) => {
                mem.index = Some(view(real(reg), size));
                continue;
            }
            (Operand::Slot(slot), Some(asm::Operand::Mem(mem))) => {
                let Mem { base, displacement, .. } = slot_memory(frame, slot, mem.displacement);
                (mem.base, mem.displacement) = (base, displacement);
                continue;
            }
            (Operand::Reference(index), last) => {
                let (target, modifier) = tables.references[index as usize];
                let Some(asm::Operand::Mem(mem)) = last else {
                    (inst.operands[count], count) = (asm::Operand::Branch(target), count + 1);
                    continue;
                };
                (mem.target, mem.modifier) = (Some(target), modifier);
                mem.base = mem.base.or((modifier != Modifier::TpOff).then_some(asm::Reg::RIP));
                continue;
            }
            (Operand::Reg { reg, role: Role::Use | Role::Tied, size: 0 }, _) if MASK.contains(real(reg)) => {
                inst.evex.mask = view(real(reg), 8).number;
                continue;
            }
            (Operand::Reg { size: 0, .. } | Operand::Clobbers(_) | Operand::Slot(_), _) => continue,
            (Operand::Reg { reg, size, .. }, _) => view(real(reg), size).into(),
            (Operand::Spilled { slot, size }, _) => slot_memory(frame, slot, 0).sized(size).into(),
            (Operand::Constant { recipe, size }, _) => constant_memory(tables, recipe, frame).sized(size).into(),
            (Operand::Imm(value), _) => asm::Operand::Imm(value.into()),
            (Operand::Memory { size, scale, segment, offset }, _) => {
                let segment = (segment != 0).then(|| asm::Reg::new(asm::RegClass::Segment, segment));
                Mem { size, scale, segment, ..Mem::absolute(offset) }.into()
            }
        };
        (inst.operands[count], count) = (converted, count + 1);
    }
    inst.evex.avoided = !features.contains(Features::AVX512VL);
    if features.contains(Features::AVX512F) {
        rename_for_evex(&mut inst);
    }
    inst
}

/// The AVX form of an instruction if the function has AVX, since mixing the two kinds is slow.
#[inline]
pub fn vex(features: Features, mnemonic: Mnemonic) -> Mnemonic {
    if features.contains(Features::AVX) { mnemonic.vex_twin().unwrap_or(mnemonic) } else { mnemonic }
}

/// A few instructions have another name where they need the EVEX encoding.
pub fn rename_for_evex(inst: &mut asm::Inst) {
    use Mnemonic as M;
    let needs_evex = |operand: &asm::Operand| matches!(operand, asm::Operand::Reg(reg) if reg.number >= 16 || reg.class == asm::RegClass::Zmm);
    // With a vector of indices, unlike with an immediate, these have no other encoding.
    inst.evex.forced |=
        matches!(inst.mnemonic, M::VPERMQ | M::VPERMPD) && !matches!(inst.operands[2], asm::Operand::Imm(_));
    if inst.operands.iter().any(needs_evex) {
        inst.mnemonic = match inst.mnemonic {
            M::VPAND | M::VANDPS => M::VPANDD,
            M::VPANDN | M::VANDNPS => M::VPANDND,
            M::VPOR | M::VORPS => M::VPORD,
            M::VPXOR | M::VXORPS => M::VPXORD,
            M::VROUNDPS => M::VRNDSCALEPS,
            M::VROUNDPD => M::VRNDSCALEPD,
            M::VEXTRACTI128 | M::VEXTRACTF128 => M::VEXTRACTI32X4,
            M::VINSERTI128 | M::VINSERTF128 => M::VINSERTI32X4,
            other => other,
        };
    }
}

#[inline]
fn slot_memory(frame: Option<&Frame>, slot: Slot, offset: i32) -> Mem {
    frame.map_or(Mem::at(asm::Reg::RSP, offset), |frame| frame.memory(slot, offset))
}

pub fn prefix_of(variant: u8) -> Prefix {
    match variant & (variant::LOCK | variant::REPEAT | variant::NO_TRACK) {
        0 => Prefix::None,
        variant::NO_TRACK => Prefix::NoTrack,
        variant::LOCK => Prefix::Lock,
        _ => Prefix::Rep,
    }
}

impl Rules for Tables {
    fn callee_saved(&self) -> RegSet {
        CALLEE_SAVED
    }

    fn can_fold(&self, function: &MachineFunction, inst: MInst, index: usize) -> bool {
        let data = function.insts[inst];
        let mnemonic = match data.opcode {
            pseudo::CALL => Mnemonic::CALL,
            opcode if opcode >= pseudo::FIRST || data.variant & variant::NO_FOLD != 0 => return false,
            opcode => Mnemonic(opcode),
        };
        let mut operands: terrace_support::SmallVec<[Operand; 16]> = function.operands_of(inst).into();
        let Operand::Reg { size: size @ 1.., .. } = operands[index] else { return false };
        operands[index] = Operand::Spilled { slot: Slot(0), size };
        // An exchange with memory locks the bus, and slots are aligned to no more than 16 bytes.
        let mut folded = self.convert(function, None, mnemonic, &operands);
        folded.evex.zeroing = data.variant & variant::ZEROING != 0;
        mnemonic != Mnemonic::XCHG && asm::can_encode(&folded) && (size <= 16 || !asm::needs_alignment(&folded))
    }

    fn is_in_memory(&self, recipe: Recipe, size: u8) -> bool {
        self.shared.is_in_memory(recipe, size)
    }

    fn can_store(&self, recipe: Recipe) -> bool {
        matches!(self.constants[recipe], Constant::Int(value) if i32::try_from(value).is_ok())
    }
}

/// For data, by the locality of `llvm.prefetch`.
pub fn prefetch_for(locality: u64) -> Mnemonic {
    use Mnemonic as M;
    [M::PREFETCHNTA, M::PREFETCHT2, M::PREFETCHT1, M::PREFETCHT0][locality as usize % 4]
}

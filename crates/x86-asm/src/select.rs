//! Finds the row that encodes an instruction.

use crate::{Evex, Inst, Mem, Mnemonic, Operand, Reg, RegClass, Rounding};
use terrace_x86_row::{Role, Row, Scheme, flag, kind};

/// Whether [`emit`](crate::emit) would accept the instruction.
#[inline]
pub fn can_encode(inst: &Inst) -> bool {
    row_for(inst).is_ok()
}

/// How many bytes the memory operand covers. Give the operand a size of zero to ask what the instruction wants.
pub fn memory_size(inst: &Inst) -> Option<u8> {
    inst.memory().and(row_for(inst).ok()).map(|row| row.memory_size)
}

/// Whether the instruction faults unless its memory operand is aligned to its own size.
pub fn needs_alignment(inst: &Inst) -> bool {
    use Mnemonic as M;
    let moves = [M::VMOVAPS, M::VMOVAPD, M::VMOVDQA, M::VMOVDQA32, M::VMOVDQA64];
    let streaming_moves = [M::VMOVNTPS, M::VMOVNTPD, M::VMOVNTDQ, M::VMOVNTDQA];
    inst.memory().is_some()
        && (moves.contains(&inst.mnemonic)
            || streaming_moves.contains(&inst.mnemonic)
            || row_for(inst).is_ok_and(|row| row.has(flag::NEEDS_ALIGNMENT)))
}

/// The shortest row that fits, or why there is none.
#[inline]
pub(crate) fn row_for(inst: &Inst) -> Result<&'static Row, &'static str> {
    let shape = Shape::of(inst)?;
    let mut rows = inst.mnemonic.rows();
    let row = loop {
        let row = rows.split_off_first().ok_or("the instruction takes no such operands")?;
        if shape.fits(inst, row) {
            break row;
        }
    };
    if shape.needs & HIGH_BYTE != 0 && (shape.needs & REX != 0 || row.has(flag::W)) {
        return Err("ah, bh, ch and dh cannot be used with a REX prefix");
    }
    // The short VEX prefix can extend only ModRM.reg, so a move may be shorter in its other direction.
    if let (
        Scheme::Vex,
        [Operand::Reg(to), Operand::Reg(from), Operand::None, _] | [Operand::Reg(to), _, Operand::Reg(from), _],
    ) = (row.scheme, &inst.operands)
        && to.number < 8
        && from.number >= 8
    {
        return Ok(rows
            .iter()
            .find(|row| shape.fits(inst, row))
            .filter(|other| other.scheme == Scheme::Vex)
            .unwrap_or(row));
    }
    Ok(row)
}

const REX: u8 = 1;
const HIGH_BYTE: u8 = 2;
/// Only EVEX can encode it.
const EVEX: u8 = 4;
/// It has an operand that exists only with AVX-512.
const AVX512: u8 = 8;

/// What matters about an instruction's operands when choosing a row.
pub(crate) struct Shape {
    kinds: [u64; 4],
    needs: u8,
}

impl Shape {
    #[inline]
    pub fn of(inst: &Inst) -> Result<Self, &'static str> {
        let mut shape = Self { kinds: [kind::ABSENT; 4], needs: 0 };
        if (Evex { avoided: false, ..inst.evex }) != Evex::default() {
            shape.needs = EVEX | AVX512;
        }
        for (index, operand) in inst.operands.iter().enumerate() {
            shape.kinds[index] = match operand {
                Operand::None => break,
                Operand::Reg(reg) => shape.register(*reg),
                Operand::Imm(number) => immediate(*number),
                Operand::Mem(mem) => shape.memory(mem, inst.evex.broadcast != 0)?,
                Operand::Address(..) => kind::I8 | kind::I16 | kind::I32 | kind::S32 | kind::I64,
                Operand::Branch(_) => kind::TARGET,
            };
        }
        Ok(shape)
    }

    #[inline]
    fn register(&mut self, Reg { class, number }: Reg) -> u64 {
        let when = |special: u8, kind: u64| if number == special { kind } else { 0 };
        self.needs |= match (class, number) {
            (_, 16..) => EVEX | AVX512,
            (RegClass::Zmm | RegClass::Mask, _) => AVX512,
            (RegClass::Gpr8High, _) => HIGH_BYTE,
            (RegClass::Gpr8, 4..) | (_, 8..) => REX,
            _ => 0,
        };
        match class {
            RegClass::Gpr8 => kind::R8 | when(0, kind::AL) | when(1, kind::CL),
            RegClass::Gpr8High => kind::R8,
            RegClass::Gpr16 => kind::R16 | when(0, kind::AX) | when(2, kind::DX),
            RegClass::Gpr32 => kind::R32 | when(0, kind::EAX),
            RegClass::Gpr64 => kind::R64 | when(0, kind::RAX),
            RegClass::Xmm => kind::XMM | when(0, kind::XMM0),
            RegClass::Ymm => kind::YMM,
            RegClass::Zmm => kind::ZMM,
            RegClass::Mask => kind::MASK,
            RegClass::St => kind::ST | when(0, kind::ST0),
            RegClass::Segment => kind::SEGMENT | when(4, kind::FS) | when(5, kind::GS),
            RegClass::Control => kind::CONTROL,
            RegClass::Debug => kind::DEBUG,
            RegClass::Rip => 0,
        }
    }

    #[inline]
    fn memory(&mut self, mem: &Mem, broadcast: bool) -> Result<u64, &'static str> {
        use RegClass::*;
        let base_class = mem.base.map(|base| base.class);
        if !matches!(base_class, None | Some(Gpr64 | Gpr32 | Rip)) {
            return Err("the base of an address must be rip, or a general register of 64 or 32 bits");
        }
        self.needs |= if mem.base.is_some_and(|base| base.number >= 8) { REX } else { 0 };
        if let Some(index) = mem.index {
            self.register(index);
            match index.class {
                _ if !matches!(mem.scale, 1 | 2 | 4 | 8) => return Err("the scale must be 1, 2, 4 or 8"),
                _ if base_class == Some(Rip) => return Err("an address that is relative to rip cannot have an index"),
                Xmm => return Ok(kind::VSIB_XMM),
                Ymm => return Ok(kind::VSIB_YMM),
                Zmm => return Ok(kind::VSIB_ZMM),
                Gpr64 | Gpr32 if index.number == 4 => return Err("the stack pointer cannot be an index"),
                Gpr64 | Gpr32 if base_class.is_none_or(|class| class == index.class) => {}
                _ => return Err("the index of an address must be a register of its base's size"),
            }
        }
        Ok(match (broadcast, mem.size) {
            (false, size) => kind::memory(size),
            (true, 0) => kind::BROADCAST,
            (true, 4) => kind::BROADCAST32,
            (true, 8) => kind::BROADCAST64,
            (true, _) => 0,
        })
    }

    #[inline(always)]
    pub fn fits(&self, inst: &Inst, row: &Row) -> bool {
        if (0..4).fold(false, |misses, index| misses | (self.kinds[index] & row.accepts[index] == 0)) {
            return false;
        }
        if row.scheme == Scheme::Evex {
            return self.fits_evex(inst, row);
        }
        // The short form of `xchg eax, eax` is `nop`, which does not clear the top half.
        let is_nop = || row.roles.contains(&Role::InOpcode) && self.kinds[0] & self.kinds[1] & kind::EAX != 0;
        self.needs & EVEX == 0
            && (inst.evex.avoided || !row.has(flag::VEX_ON_DEMAND))
            && !(row.opcode == 0x90 && is_nop())
    }

    fn fits_evex(&self, inst: &Inst, row: &Row) -> bool {
        let Evex { mask, zeroing, broadcast, rounding, .. } = inst.evex;
        let has = |kinds: u64| self.kinds.iter().any(|kind| kind & kinds != 0);
        let rounding_fits = match rounding {
            None => true,
            Some(_) if inst.memory().is_some() => false,
            Some(Rounding::Current) => row.has(flag::SUPPRESS_EXCEPTIONS),
            Some(_) => row.has(flag::ROUNDING),
        };
        let can_zero = mask != 0 && self.kinds[0] & (kind::MEMORY | kind::MASK) == 0 && !has(kind::VSIB);
        rounding_fits
            && (self.needs & AVX512 != 0 || !row.has(flag::EVEX_ON_DEMAND))
            && (broadcast == 0 || has(kind::BROADCAST) && broadcast == row.memory_size / element_size(row))
            && (if mask == 0 { !has(kind::VSIB) } else { !row.has(flag::NO_MASK) })
            && (!zeroing || can_zero)
    }
}

/// The size of what a row broadcasts.
pub(crate) fn element_size(row: &Row) -> u8 {
    if row.accepts.iter().any(|accepts| accepts & kind::BROADCAST64 != 0) { 8 } else { 4 }
}

#[inline]
fn immediate(number: i64) -> u64 {
    use kind::*;
    const WIDE: u64 = I32 | S32 | I64;
    match number {
        1 => ONE | S8 | S8_OF_16 | S8_OF_32 | I8 | I16 | WIDE,
        -0x80..0x80 => S8 | S8_OF_16 | S8_OF_32 | I8 | I16 | WIDE,
        0x80..0x100 => I8 | I16 | WIDE,
        0xff80..0x1_0000 => S8_OF_16 | I16 | WIDE,
        -0x8000..0x1_0000 => I16 | WIDE,
        -0x8000_0000..0x8000_0000 => WIDE,
        0xffff_ff80..0x1_0000_0000 => S8_OF_32 | I32 | I64,
        0x8000_0000..0x1_0000_0000 => I32 | I64,
        _ => I64,
    }
}

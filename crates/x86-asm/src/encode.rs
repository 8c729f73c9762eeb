//! Turns an instruction and its row into bytes.

use crate::machine::{RELAXABLE, RELAXABLE_WITH_REX};
use crate::select::element_size;
use crate::{Inst, Mem, Operand, Prefix, RegClass, Rounding};
use terrace_mc::{Branch, Field, FieldUse, Modifier, Stream, Target, Value};
use terrace_x86_row::{Role, Row, Scheme, flag};

#[derive(Default)]
pub(crate) struct Buffer {
    bytes: [u8; 32],
    len: usize,
}

impl Buffer {
    #[inline]
    pub fn push(&mut self, byte: u8) {
        self.push_if(true, byte);
    }

    #[inline]
    pub fn push_if(&mut self, is_wanted: bool, byte: u8) {
        self.bytes[self.len % 32] = byte;
        self.len += usize::from(is_wanted);
    }

    #[inline(always)]
    pub fn finish(&self, stream: &mut Stream) {
        stream.instruction(&self.bytes, self.len);
    }

    #[inline]
    pub fn push_number(&mut self, number: i64, size: u8) {
        self.bytes[self.len..self.len + 8].copy_from_slice(&number.to_le_bytes());
        self.len += usize::from(size);
    }
}

/// The operands, sorted into the fields that hold them. Register numbers keep their extension bits.
#[derive(Default)]
struct Fields<'a> {
    reg: u8,
    /// The register in ModRM.rm or in the opcode, or the base of the address.
    base: u8,
    index: u8,
    vvvv: u8,
    has_modrm: bool,
    in_opcode: u8,
    memory: Option<&'a Mem>,
    /// `spl`, `bpl`, `sil` and `dil` exist only with a REX prefix.
    forces_rex: bool,
    /// The size of all that follows the address.
    trailing: u8,
}

impl<'a> Fields<'a> {
    #[inline]
    fn of(inst: &'a Inst, row: &Row) -> Self {
        let mut fields = Self { reg: if row.has(flag::DIGIT) { row.extra } else { 0 }, ..Self::default() };
        for (operand, role) in inst.operands.iter().zip(row.roles) {
            match (operand, role) {
                (Operand::None, _) => break,
                (Operand::Reg(reg), role) => {
                    fields.forces_rex |= reg.class == RegClass::Gpr8 && reg.number >= 4;
                    match role {
                        Role::Reg => fields.reg = reg.code(),
                        Role::Rm => (fields.base, fields.has_modrm) = (reg.code(), true),
                        Role::Vvvv => fields.vvvv = reg.code(),
                        Role::InOpcode => (fields.base, fields.in_opcode) = (reg.code(), reg.code() & 7),
                        Role::InImmediate => fields.trailing += 1,
                        _ => {}
                    }
                }
                (Operand::Mem(mem), _) => {
                    fields.memory = Some(mem);
                    fields.base = mem.base.map_or(0, |base| base.number);
                    fields.index = mem.index.map_or(0, |index| index.number);
                }
                (_, Role::Immediate(size) | Role::SignedImmediate(size) | Role::Relative(size)) => {
                    fields.trailing += size
                }
                _ => {}
            }
        }
        fields
    }

    /// The bits R, X and B, which extend the register numbers.
    #[inline]
    fn extensions(&self) -> u8 {
        (self.reg & 8) >> 1 | (self.index & 8) >> 2 | (self.base & 8) >> 3
    }
}

pub(crate) const SHORT_JUMP: u8 = 0xeb;

#[inline]
pub(crate) fn branch(short_opcode: u8, target: Target) -> Branch {
    let (long_opcode, long_opcode_size) =
        if short_opcode == SHORT_JUMP { ([0xe9, 0], 1) } else { ([0x0f, short_opcode + 0x10], 2) };
    Branch { short_opcode, long_opcode, long_opcode_size, target }
}

#[inline]
pub(crate) fn encode(stream: &mut Stream, inst: &Inst, row: &Row) {
    if let (Role::Relaxed, Operand::Branch(target)) = (row.roles[0], inst.operands[0]) {
        if inst.prefix != Prefix::None {
            stream.bytes(&[inst.prefix as u8]);
        }
        return stream.branch(branch(row.opcode, target));
    }
    let fields = Fields::of(inst, row);
    let mut out = Buffer::default();
    push_prefixes(&mut out, inst, row, fields.memory);
    let mut has_rex = false;
    match row.scheme {
        Scheme::Legacy => has_rex = push_rex_and_map(&mut out, row, &fields),
        Scheme::Vex => push_vex(&mut out, row, &fields),
        Scheme::Evex => push_evex(&mut out, inst, row, &fields),
    }
    if row.has(flag::SECOND_BYTE) {
        out.push(row.opcode);
        out.push(row.extra + fields.in_opcode);
    } else {
        out.push(row.opcode + fields.in_opcode);
    }
    if let Some(mem) = fields.memory {
        let scale = if inst.evex.broadcast != 0 { element_size(row) } else { row.displacement_scale };
        push_address(&mut out, mem, fields.reg, scale.into());
        if mem.target.is_some() {
            fix_displacement(stream, out.len - 4, mem, row, fields.trailing, has_rex);
        }
    } else if fields.has_modrm {
        out.push(0xc0 | (fields.reg & 7) << 3 | fields.base & 7);
    }
    if fields.trailing != 0 {
        push_immediates(&mut out, stream, inst, row);
    }
    out.finish(stream);
}

/// The `fwait` that some x87 instructions start with is an instruction, so other prefixes follow it.
const WAIT: u8 = 0x9b;

#[inline]
fn push_prefixes(out: &mut Buffer, inst: &Inst, row: &Row, memory: Option<&Mem>) {
    if row.prefix == WAIT {
        out.push(WAIT);
    }
    if let Some(mem) = memory {
        if let Some(segment) = mem.segment {
            out.push([0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65][usize::from(segment.number)]);
        }
        if [mem.base, mem.index].iter().flatten().any(|reg| reg.class == RegClass::Gpr32) {
            out.push(0x67);
        }
    }
    if row.has(flag::OPERAND_16) {
        out.push(0x66);
    }
    if inst.prefix != Prefix::None {
        out.push(inst.prefix as u8);
    }
}

/// Tells whether there is a REX prefix.
#[inline]
fn push_rex_and_map(out: &mut Buffer, row: &Row, fields: &Fields) -> bool {
    if row.prefix != 0 && row.prefix != WAIT {
        out.push(row.prefix);
    }
    let rex = u8::from(row.has(flag::W)) << 3 | fields.extensions();
    let has_rex = rex != 0 || fields.forces_rex;
    if has_rex {
        out.push(0x40 | rex);
    }
    if row.map != 0 {
        out.push(0x0f);
        if row.map != 1 {
            out.push(if row.map == 2 { 0x38 } else { 0x3a });
        }
    }
    has_rex
}

/// W, the inverted vvvv, and the code of the prefix, which VEX and EVEX lay out alike.
fn w_vvvv_prefix(row: &Row, fields: &Fields) -> u8 {
    let prefix = match row.prefix {
        0x66 => 1,
        0xf3 => 2,
        0xf2 => 3,
        _ => 0,
    };
    u8::from(row.has(flag::W)) << 7 | (!fields.vvvv & 15) << 3 | prefix
}

fn push_vex(out: &mut Buffer, row: &Row, fields: &Fields) {
    let inverted = !fields.extensions() << 5;
    let last = w_vvvv_prefix(row, fields) | row.length << 2;
    if row.map == 1 && fields.extensions() & 3 == 0 && !row.has(flag::W) {
        out.push(0xc5);
        out.push(inverted & 0x80 | last);
    } else {
        out.push(0xc4);
        out.push(inverted | row.map);
        out.push(last);
    }
}

fn push_evex(out: &mut Buffer, inst: &Inst, row: &Row, fields: &Fields) {
    let evex = inst.evex;
    // X holds the fifth bit of a register in ModRM.rm, and V' that of a vector index.
    let extensions = fields.extensions() | (fields.base & 16) >> 3;
    let high_vvvv = (fields.vvvv | fields.index) & 16;
    let length = match evex.rounding {
        None => row.length,
        Some(Rounding::Current) => 0,
        Some(mode) => mode as u8,
    };
    let special = evex.broadcast != 0 || evex.rounding.is_some();
    out.push(0x62);
    out.push(!extensions << 5 | !fields.reg & 16 | row.map);
    out.push(w_vvvv_prefix(row, fields) | 4);
    out.push(u8::from(evex.zeroing) << 7 | length << 5 | u8::from(special) << 4 | (high_vvvv ^ 16) >> 1 | evex.mask);
}

/// Writes ModRM, SIB and the displacement. A displacement of one byte counts in units of `unit`.
#[inline(always)]
pub(crate) fn push_address(out: &mut Buffer, mem: &Mem, reg: u8, unit: i32) {
    const NEEDS_SIB: u8 = 4;
    const NO_BASE: u8 = 5;
    let reg = (reg & 7) << 3;
    let scaled_index =
        mem.index.map_or(4 << 3, |index| (mem.scale.trailing_zeros() as u8) << 6 | (index.number & 7) << 3);
    let mut displacement = if mem.target.is_some() { 0 } else { mem.displacement };
    let mut size = 4;
    match mem.base {
        None => {
            out.push(reg | NEEDS_SIB);
            out.push(scaled_index | NO_BASE);
        }
        Some(base) if base.class == RegClass::Rip => out.push(reg | NO_BASE),
        Some(base) => {
            let base = base.number & 7;
            let units = displacement >> unit.trailing_zeros();
            let mode = if mem.target.is_some() {
                0x80
            } else if displacement == 0 && base != NO_BASE {
                size = 0;
                0
            } else if units * unit == displacement && i8::try_from(units).is_ok() {
                (displacement, size) = (units, 1);
                0x40
            } else {
                0x80
            };
            if mem.index.is_some() || base == NEEDS_SIB {
                out.push(mode | reg | NEEDS_SIB);
                out.push(scaled_index | base);
            } else {
                out.push(mode | reg | base);
            }
        }
    }
    out.push_number(displacement.into(), size);
}

fn fix_displacement(stream: &mut Stream, offset: usize, mem: &Mem, row: &Row, trailing: u8, has_rex: bool) {
    let pc_relative = mem.base.is_some_and(|base| base.class == RegClass::Rip);
    let usage =
        if mem.modifier == Modifier::GotPcRel && pc_relative && mem.displacement == 0 && row.has(flag::RELAXABLE_GOT) {
            FieldUse::Relaxable(if has_rex { RELAXABLE_WITH_REX } else { RELAXABLE })
        } else if mem.base.or(mem.index).is_some_and(|reg| reg.class == RegClass::Gpr32) {
            FieldUse::Data
        } else {
            FieldUse::Signed
        };
    // The processor counts from the end of the instruction, and a relocation from the start of its field.
    let to_end = if pc_relative { 4 + i64::from(trailing) } else { 0 };
    stream.fixup(offset as u8, Field { size: 4, pc_relative, usage }, mem.offset().offset(-to_end));
}

#[inline]
fn push_immediates(out: &mut Buffer, stream: &mut Stream, inst: &Inst, row: &Row) {
    for (operand, role) in inst.operands.iter().zip(row.roles) {
        let (size, usage) = match role {
            Role::Immediate(size) => (size, FieldUse::Data),
            Role::SignedImmediate(size) => (size, FieldUse::Signed),
            Role::Relative(size) => (size, FieldUse::Branch),
            Role::InImmediate => (1, FieldUse::Data),
            _ => continue,
        };
        let mut fix = |pc_relative, value| {
            stream.fixup(out.len as u8, Field { size, pc_relative, usage }, value);
            0
        };
        let number = match *operand {
            Operand::Imm(number) => number,
            Operand::Reg(reg) => i64::from(reg.number) << 4,
            Operand::Address(target, modifier, addend) => {
                fix(false, Value::of(target).with(modifier).offset(addend.into()))
            }
            Operand::Branch(target) => fix(true, Value::of(target).offset(-i64::from(size))),
            Operand::None | Operand::Mem(_) => 0,
        };
        out.push_number(number, size);
    }
}

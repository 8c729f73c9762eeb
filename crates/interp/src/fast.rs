//! The quick loop: the common instructions, on values that fit a word and are fully defined.
//!
//! It changes nothing about an instruction that it cannot finish, and leaves that to the reference semantics. So only
//! those have to know about poison, undefined bits and messages.

mod arithmetic;
mod decode;

pub(crate) use decode::Code;

use crate::execute::Frame;
use crate::memory::{Memory, ObjectId, ObjectKind, check_size};
use crate::{Datum, Interpreter, Pointer, Run};
use decode::Step;
use std::rc::Rc;
use terrace_ir::{Flags, Inst, Module, Opcode, Type};
use terrace_support::{SmallVec, WideInt};

/// A register. A defined number has the tag 0, a pointer that of its object, and anything else a negative one.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    bits: u64,
    tag: i64,
}

impl Slot {
    const POISON: Self = Self { bits: 0, tag: -1 };
    /// The value is in [`Registers::boxed`].
    const BOXED: Self = Self { bits: 0, tag: -2 };

    fn of(datum: &Datum) -> Self {
        match datum {
            Datum::Bits(bits) if bits.bits() <= 64 => Self::number(bits.low_u64()),
            &Datum::Pointer(pointer) => pointer.into(),
            Datum::Poison => Self::POISON,
            _ => Self::BOXED,
        }
    }

    #[inline(always)]
    fn number(bits: u64) -> Self {
        Self { bits, tag: 0 }
    }

    #[inline(always)]
    fn pointer(self) -> Pointer {
        Pointer { address: self.bits, object: ObjectId(self.tag as u64) }
    }
}

impl From<Pointer> for Slot {
    #[inline(always)]
    fn from(pointer: Pointer) -> Self {
        Self { bits: pointer.address, tag: pointer.object.0 as i64 }
    }
}

/// The values of all frames, each of which has a slot for each of its function's instructions.
#[derive(Default)]
pub(crate) struct Registers {
    slots: Vec<Slot>,
    boxed: Vec<Datum>,
}

impl Registers {
    pub fn reserve(&mut self, end: usize) -> Run<()> {
        if self.slots.len() < end {
            check_size((end * size_of::<Slot>()) as u64)?;
            self.slots.resize(end, Slot::POISON);
        }
        Ok(())
    }

    pub fn get(&self, module: &Module, index: usize, ty: Type) -> Datum {
        match self.slots[index] {
            Slot { tag: -1, .. } => Datum::Poison,
            Slot { tag: ..0, .. } => self.boxed[index].clone(),
            slot if ty.is_ptr() => Datum::Pointer(slot.pointer()),
            slot => Datum::Bits(WideInt::from_u64(module.scalar_bits(ty).max(1), slot.bits)),
        }
    }

    pub fn set(&mut self, index: usize, datum: Datum) {
        self.slots[index] = Slot::of(&datum);
        if self.slots[index].tag == Slot::BOXED.tag {
            self.boxed.resize(self.boxed.len().max(index + 1), Datum::Poison);
            self.boxed[index] = datum;
        }
    }
}

/// A register of the frame or, with the top bit, one of the function's constants.
#[derive(Clone, Copy, Default)]
struct Operand(u32);

impl Operand {
    const CONSTANT: u32 = 1 << 31;

    fn register(inst: Inst) -> Self {
        Self(inst.0)
    }

    fn constant(index: usize) -> Self {
        Self(index as u32 | Self::CONSTANT)
    }
}

/// One frame, while the loop is in it.
struct Machine<'a> {
    code: &'a Code,
    slots: &'a mut [Slot],
    memory: &'a mut Memory,
    current: Inst,
}

impl Machine<'_> {
    #[inline(always)]
    fn defined(&self, Operand(operand): Operand) -> Option<Slot> {
        let table = if operand & Operand::CONSTANT == 0 { &*self.slots } else { &self.code.constants };
        table.get((operand & !Operand::CONSTANT) as usize).copied().filter(|slot| slot.tag >= 0)
    }

    #[inline(always)]
    fn bits(&self, operand: Operand) -> Option<u64> {
        self.defined(operand).map(|slot| slot.bits)
    }

    #[inline(always)]
    fn aligned(&self, pointer: Operand, misalignment: u32) -> Option<Pointer> {
        self.defined(pointer).filter(|slot| slot.bits as u32 & misalignment == 0).map(Slot::pointer)
    }

    #[inline(always)]
    fn follow(&mut self, edge: u32) -> Option<()> {
        let edge = &self.code.edges[edge as usize];
        match *edge.moves {
            [] => {}
            [(phi, value)] => self.slots[phi.0 as usize] = self.defined(value)?,
            _ => {
                let values =
                    edge.moves.iter().map(|&(_, value)| self.defined(value)).collect::<Option<SmallVec<[_; 8]>>>()?;
                edge.moves.iter().zip(values).for_each(|(&(phi, _), value)| self.slots[phi.0 as usize] = value);
            }
        }
        self.current = edge.first;
        Some(())
    }

    /// `None` if it has done nothing.
    #[inline(always)]
    fn step(&mut self) -> Option<()> {
        let (step, next) = &self.code.steps[self.current];
        let result = match *step {
            Step::Load { pointer, bytes, is_pointer, misalignment } => {
                let pointer = self.aligned(pointer, misalignment)?;
                let (bits, origin) = match bytes {
                    8 => self.memory.read_word::<8>(pointer),
                    4 => self.memory.read_word::<4>(pointer),
                    2 => self.memory.read_word::<2>(pointer),
                    _ => self.memory.read_word::<1>(pointer),
                }?;
                Slot { bits, tag: if is_pointer { origin.0 as i64 } else { 0 } }
            }
            Step::Store { value, pointer, bytes, misalignment } => {
                let (value, pointer) = (self.defined(value)?, self.aligned(pointer, misalignment)?);
                match bytes {
                    8 => self.memory.write_word::<8>(pointer, value.bits, value.pointer().object),
                    4 => self.memory.write_word::<4>(pointer, value.bits, ObjectId::NONE),
                    2 => self.memory.write_word::<2>(pointer, value.bits, ObjectId::NONE),
                    _ => self.memory.write_word::<1>(pointer, value.bits, ObjectId::NONE),
                }?;
                value
            }
            Step::Alloca { size, align } => self.memory.push(size, align)?.into(),
            Step::Address { base, offset, index, index_width, stride, flags } => {
                let (base, scaled) =
                    (self.defined(base)?, index_width.signed(self.bits(index)?).checked_mul(stride.into())?);
                let total =
                    scaled.checked_add(offset.into()).filter(|_| offset == 0 || (scaled < 0) == (offset < 0))?;
                let address =
                    base.bits.checked_add_signed(total).filter(|_| total >= 0 || !flags.contains(Flags::NUW))?;
                let is_allowed =
                    total == 0 || !flags.contains(Flags::INBOUNDS) || self.memory.is_in_bounds(base.pointer(), address);
                is_allowed.then_some(Slot { bits: address, ..base })?
            }
            Step::Int { opcode, flags, width, operands: [x, y] } => {
                Slot::number(arithmetic::integer(opcode, flags, width, self.bits(x)?, self.bits(y)?)?)
            }
            Step::Compare { predicate, width, operands: [x, y] } => {
                Slot::number(arithmetic::compare(predicate, width, self.bits(x)?, self.bits(y)?))
            }
            Step::Float { opcode, is_double, operands: [x, y] } => {
                Slot::number(arithmetic::float(opcode, is_double, self.bits(x)?, self.bits(y)?)?)
            }
            Step::MulAdd { is_double, operands: [x, y, z] } => {
                let product = arithmetic::float(Opcode::FMul, is_double, self.bits(x)?, self.bits(y)?)?;
                Slot::number(arithmetic::float(Opcode::FAdd, is_double, product, self.bits(z)?)?)
            }
            Step::FloatCompare { predicate, is_double, operands: [x, y] } => {
                Slot::number(arithmetic::float_compare(predicate, is_double, self.bits(x)?, self.bits(y)?))
            }
            Step::Cast { opcode: Opcode::BitCast, value, .. } => self.defined(value)?,
            Step::Cast { opcode, flags, from, to, value } => {
                Slot::number(arithmetic::cast(opcode, flags, from, to, self.bits(value)?)?)
            }
            Step::Select([condition, then, otherwise]) => {
                self.defined(if self.bits(condition)? != 0 { then } else { otherwise })?
            }
            Step::Jump(edge) => return self.follow(edge),
            Step::Branch { condition, edges } => {
                return if self.bits(condition)? != 0 { self.follow(edges[1]) } else { self.follow(edges[0]) };
            }
            Step::Switch { value, default, ref cases } => {
                let (value, cases) = (self.bits(value)?, &self.code.cases[cases.start as usize..cases.end as usize]);
                return self
                    .follow(cases.binary_search_by_key(&value, |case| case.0).map_or(default, |index| cases[index].1));
            }
            Step::Slow | Step::Call { .. } | Step::Return(_) => return None,
        };
        self.slots[self.current.0 as usize] = result;
        self.current = *next;
        Some(())
    }
}

impl Interpreter<'_> {
    /// Runs until the current instruction needs the reference semantics.
    pub(crate) fn run_quickly(&mut self) {
        while self.run_frame().is_some() {}
    }

    /// Runs the top frame up to a call or a return, and does that too if it can.
    #[inline(always)]
    fn run_frame(&mut self) -> Option<()> {
        let depth = self.frames.len();
        let frame = self.frames.last_mut()?;
        let (code, base) = (&*frame.code, frame.base);
        let (slots, mut fuel) = (&mut self.registers.slots[base..], self.fuel);
        let mut machine = Machine { code, slots, memory: &mut self.memory, current: frame.current };
        while fuel > 0 && machine.step().is_some() {
            fuel -= 1;
        }
        (frame.current, self.fuel) = (machine.current, fuel);
        match code.steps[frame.current].0 {
            _ if fuel == 0 => return None,
            Step::Call { callee, function_type, call_conv, ref args } if depth < crate::calls::MAX_FRAMES => {
                let (ObjectKind::Function(callee), _) = machine.memory.object_at(machine.defined(callee)?.pointer())?
                else {
                    return None;
                };
                let callee = self
                    .bodies
                    .get(callee)?
                    .as_ref()
                    .filter(|callee| callee.plain_entry == Some((function_type, call_conv)))?;
                // The arguments go straight to the first registers of the new frame, if those exist yet.
                let own = code.steps.len();
                machine.slots.get(own + callee.steps.len())?;
                for (index, &arg) in code.args[args.start as usize..args.end as usize].iter().enumerate() {
                    machine.slots[own + index] = machine.defined(arg)?;
                }
                self.frames.push(Frame::new(Rc::clone(callee), base + own, self.memory.stack_height()));
            }
            Step::Return(result) if depth > self.floor + 1 => {
                let (result, stack_height, caller) =
                    (machine.defined(result)?, frame.stack_height, &mut self.frames[depth - 2]);
                let (Step::Call { .. }, next) = caller.code.steps[caller.current] else { return None };
                self.registers.slots[caller.base + caller.current.0 as usize] = result;
                caller.current = next;
                self.frames.pop();
                self.memory.pop_to(stack_height);
            }
            _ => return None,
        }
        self.fuel -= 1;
        Some(())
    }
}

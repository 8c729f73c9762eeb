//! The loop over instructions, control flow, and the instructions that touch memory.
//!
//! Frames are kept in a list, so the program's recursion does not use the interpreter's stack.

use crate::fast::Code;
use crate::memory::ObjectKind;
use crate::{Datum, Interpreter, Pointer, Run, undefined, unsupported};
use std::rc::Rc;
use terrace_ir::*;
use terrace_support::{SmallVec, WideInt};

pub(crate) struct Frame {
    pub code: Rc<Code>,
    /// Where its registers start.
    pub base: usize,
    /// The instruction that is running, or waiting for its callee.
    pub current: Inst,
    /// How many stack slots its callers have.
    pub stack_height: usize,
    /// The arguments past the declared ones, laid out as on a stack.
    pub extra_args: Pointer,
    /// Given out when it first calls `setjmp`.
    pub mark: Option<u64>,
}

impl Frame {
    #[inline]
    pub fn new(code: Rc<Code>, base: usize, stack_height: usize) -> Self {
        let current = code.function.first_inst(Function::ENTRY).expect("a block has a terminator");
        Self { code, base, current, stack_height, extra_args: Pointer::NULL, mark: None }
    }
}

impl Interpreter<'_> {
    pub(crate) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a function is running")
    }

    pub(crate) fn operand(&mut self, value: Value) -> Run<Datum> {
        match value.as_inst() {
            Some(inst) => {
                let frame = self.frame();
                let (index, ty) = (frame.base + inst.0 as usize, frame.code.function.ty(inst));
                Ok(self.registers.get(self.module, index, ty))
            }
            None if value.is_constant() => self.constant(value),
            None => Ok(Datum::VOID),
        }
    }

    pub(crate) fn set(&mut self, inst: Inst, value: Datum) {
        let index = self.frame().base + inst.0 as usize;
        self.registers.set(index, value);
    }

    /// Runs one instruction. Returns the outermost function's result once there is one.
    pub(crate) fn step(&mut self) -> Run<Option<Datum>> {
        self.fuel = self.fuel.checked_sub(1).map_or_else(|| unsupported("running for so long"), Ok)?;
        let (code, inst) = (Rc::clone(&self.frame().code), self.frame().current);
        let (module, function, op) = (self.module, &code.function, code.function.op(inst));
        // A switch's cases are not needed as values.
        let count = if op.opcode == Opcode::Switch { 1 } else { usize::MAX };
        let (mut operands, mut types) = (SmallVec::<[_; 5]>::new(), SmallVec::<[_; 5]>::new());
        for operand in function.operands(inst).take(count) {
            operands.push(self.operand(operand)?);
            types.push(function.type_of(module, operand));
        }
        let result = match op.opcode {
            Opcode::Ret => return self.leave(operands.into_iter().next().unwrap_or(Datum::VOID)),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr | Opcode::Intrinsic => {
                return self.call_instruction(function, inst, &operands, &types).map(|()| None);
            }
            Opcode::Resume | Opcode::CleanupRet => {
                return self.unwind(operands[0].lane(0).pointer("the exception")?).map(|()| None);
            }
            Opcode::CatchSwitch => {
                self.set(inst, self.exceptions.landed());
                return self.dispatch(function, inst).map(|()| None);
            }
            opcode if opcode.is_terminator() => {
                let target = self.branch_target(function, inst, &operands[..operands.len().min(1)])?;
                return self.jump(target).map(|()| None);
            }
            Opcode::Load => {
                let value = self.load(op.ty, &operands[0], op.align())?;
                self.apply_load_metadata(function, inst, value)?
            }
            Opcode::Store => self.store(types[0], &operands[0], &operands[1], op.align()).map(|()| Datum::VOID)?,
            Opcode::Alloca => {
                let size = module.alloc_size(op.extra_type()).saturating_mul(operands[0].number("the count")?);
                Datum::Pointer(self.allocate_on_stack(size, op.align())?)
            }
            Opcode::Fence => Datum::VOID,
            Opcode::CmpXchg | Opcode::AtomicRmw => self.update(op, types[1], &operands)?,
            Opcode::VaArg => self.next_extra_arg(op.ty, &operands[0])?,
            Opcode::LandingPad | Opcode::CatchPad | Opcode::CleanupPad => self.exceptions.landed(),
            // Only in the entry block, where no edge gives it a value.
            Opcode::Phi => self.constant(module.poison(op.ty))?,
            Opcode::Low => return unsupported("the code generator's own operations"),
            _ => self.operate(op, &operands, &types)?,
        };
        if result == Datum::Poison && op.opcode != Opcode::Load && !operands.contains(&Datum::Poison) {
            let why = self.why_poison(op, &operands);
            self.poison = Some((Rc::clone(&code), inst, why));
        }
        self.complete(result).map(|()| None)
    }

    fn why_poison(&self, op: Op, operands: &[Datum]) -> String {
        if let (Opcode::Gep | Opcode::PtrAdd, true) = (op.opcode, op.ty.is_ptr())
            && let Datum::Pointer(unchecked) = self.address(op.with_flags(Flags::empty()), operands)
        {
            return match self.memory.extent(unchecked) {
                Some((offset, size)) => format!(": offset {offset} is out of bounds of an object of {size} bytes"),
                None => format!(": the address {:#x} is out of bounds of any object", unchecked.address),
            };
        }
        format!(": its operands were {}", operands.iter().map(Datum::to_string).collect::<Vec<_>>().join(" and "))
    }

    /// Gives the current instruction its result, and goes on to what follows it.
    pub(crate) fn complete(&mut self, result: Datum) -> Run<()> {
        let inst = self.frame().current;
        if !self.frame().code.function.ty(inst).is_void() {
            self.set(inst, result);
        }
        let frame = self.frame();
        let function = &frame.code.function;
        if let Some(next) = function.next_inst(inst) {
            frame.current = next;
            return Ok(());
        }
        let normal = function.successors(function.block_of(inst)).next();
        self.jump(normal.expect("an invoke or `callbr` has a successor"))
    }

    pub(crate) fn allocate_on_stack(&mut self, size: u64, align: Align) -> Run<Pointer> {
        self.memory.push(size, align).map_or_else(|| unsupported("more than 64 MB of stack"), Ok)
    }

    fn branch_target(&mut self, function: &Function, inst: Inst, first: &[Datum]) -> Run<Block> {
        let mut targets = function.successors(function.block_of(inst));
        let target = match function.opcode(inst) {
            Opcode::Br | Opcode::CatchRet => targets.next(),
            Opcode::CondBr => targets.nth(usize::from(first[0].defined("the condition")?.is_zero())),
            Opcode::Switch => {
                let value = Some(first[0].defined("the value")?);
                let case = function.pairs(inst).find(|&(case, _)| self.module.as_wide(case) == value);
                case.map(|(_, block)| block).or(targets.next())
            }
            Opcode::IndirectBr => {
                match self.memory.object_at(self.memory.pointer_to(first[0].number("the address")?)) {
                    Some((ObjectKind::Block(owner, tag), _)) if owner == function.id => {
                        targets.find(|&target| function.addressed_blocks.contains(&(tag, target)))
                    }
                    _ => None,
                }
            }
            Opcode::Unreachable => return undefined("reaching `unreachable`"),
            opcode => return unsupported(format!("`{}`", opcode.keyword())),
        };
        target.map_or_else(|| undefined("a jump to an address that is not among the targets"), Ok)
    }

    /// All phis take their values at once.
    pub(crate) fn jump(&mut self, target: Block) -> Run<()> {
        let code = Rc::clone(&self.frame().code);
        let function = &code.function;
        let from = function.block_of(self.frame().current);
        let mut incoming = SmallVec::<[_; 4]>::new();
        for phi in function.phis(target) {
            let value = self.operand(function.incoming(phi, from).expect("a phi names each predecessor"))?;
            incoming.push((phi, self.apply_float_flags(function.op(phi), &value)));
        }
        incoming.into_iter().for_each(|(phi, value)| self.set(phi, value));
        self.frame().current = function.first_non_phi(target).expect("a block has a terminator");
        Ok(())
    }

    /// What a load's or a call's metadata promises of its result.
    pub(crate) fn apply_load_metadata(&self, function: &Function, inst: Inst, mut value: Datum) -> Run<Datum> {
        let module = self.module;
        let attachments = module.attachments(function.attachments(inst));
        for &(kind, node) in attachments {
            let numbers =
                || module.md_operands(node).iter().filter_map(|&bound| module.as_wide(module.md_constant(bound)?));
            value = match kind {
                MdKind::RANGE => {
                    let bounds: Vec<_> = numbers().collect();
                    poison_unless(&value, |bits| bounds.chunks(2).any(|range| is_in_range(bits, &range[0], &range[1])))
                }
                MdKind::NONNULL => poison_unless(&value, |bits| !bits.is_zero()),
                MdKind::ALIGN => {
                    poison_unless(&value, |bits| numbers().all(|align| bits.trailing_zeros() >= align.trailing_zeros()))
                }
                _ => value,
            };
        }
        if attachments.iter().any(|entry| entry.0 == MdKind::NOUNDEF) {
            value.require_defined("a `!noundef` result")?;
        }
        Ok(value)
    }

    /// `cmpxchg` or `atomicrmw` on a value of type `ty`.
    fn update(&mut self, op: Op, ty: Type, operands: &[Datum]) -> Run<Datum> {
        let old = self.load(ty, &operands[0], op.align())?;
        if op.opcode == Opcode::AtomicRmw {
            let new = self.updated(op.atomicity().rmw, ty, &old, &operands[1])?;
            return self.store(ty, &new, &operands[0], op.align()).map(|()| old);
        }
        let is_equal = old.defined("the old value")? == operands[1].defined("the expected value")?;
        if is_equal {
            self.store(ty, &operands[2], &operands[0], op.align())?;
        }
        Ok(Datum::Aggregate(vec![old, Datum::int(1, is_equal.into())]))
    }

    fn updated(&self, rmw: RmwOp, ty: Type, old: &Datum, operand: &Datum) -> Run<Datum> {
        let (plain, intrinsic) = (|opcode| Op::new(opcode, ty), |intrinsic| Op::new_intrinsic(intrinsic, ty));
        let op = match rmw {
            RmwOp::Xchg => return Ok(operand.clone()),
            RmwOp::Add => plain(Opcode::Add),
            RmwOp::Sub => plain(Opcode::Sub),
            RmwOp::And => plain(Opcode::And),
            RmwOp::Or => plain(Opcode::Or),
            RmwOp::Xor => plain(Opcode::Xor),
            RmwOp::FAdd => plain(Opcode::FAdd),
            RmwOp::FSub => plain(Opcode::FSub),
            RmwOp::Max => intrinsic(Intrinsic::SMax),
            RmwOp::Min => intrinsic(Intrinsic::SMin),
            RmwOp::UMax => intrinsic(Intrinsic::UMax),
            RmwOp::UMin => intrinsic(Intrinsic::UMin),
            RmwOp::FMax => intrinsic(Intrinsic::MaxNum),
            RmwOp::FMin => intrinsic(Intrinsic::MinNum),
            RmwOp::FMaximum => intrinsic(Intrinsic::Maximum),
            RmwOp::FMinimum => intrinsic(Intrinsic::Minimum),
            RmwOp::USubSat => intrinsic(Intrinsic::USubSat),
            RmwOp::Nand | RmwOp::UIncWrap | RmwOp::UDecWrap | RmwOp::USubCond => {
                let Some((old, operand)) = old.bits(64).zip(operand.bits(64)) else { return Ok(Datum::Poison) };
                let (one, order) = (WideInt::one(ty.width()), old.unsigned_cmp(&operand));
                return Ok(Datum::Bits(match rmw {
                    RmwOp::Nand => !&(&old & &operand),
                    RmwOp::UIncWrap if order.is_ge() => WideInt::zero(ty.width()),
                    RmwOp::UIncWrap => &old + &one,
                    RmwOp::UDecWrap if old.is_zero() || order.is_gt() => operand,
                    RmwOp::UDecWrap => &old - &one,
                    _ if order.is_ge() => &old - &operand,
                    _ => old,
                }));
            }
        };
        self.operate(op, &[old.clone(), operand.clone()], &[ty, ty])
    }
}

/// Each lane of `value` whose bits break a promise becomes poison.
pub(crate) fn poison_unless(value: &Datum, holds: impl Fn(&WideInt) -> bool) -> Datum {
    value.map_scalars(&|lane| if lane.bits(64).is_some_and(|bits| holds(&bits)) { lane.clone() } else { Datum::Poison })
}

/// The range may wrap around. Equal bounds are the empty range if they are zero, and else the full one.
pub(crate) fn is_in_range(value: &WideInt, low: &WideInt, high: &WideInt) -> bool {
    if low == high { !low.is_zero() } else { (value - low).unsigned_cmp(&(high - low)).is_lt() }
}

//! The loop over instructions, control flow, and the instructions that touch memory.
//!
//! Frames are kept in a list, so the program's recursion does not use the interpreter's stack.

use crate::memory::ObjectKind;
use crate::{Datum, Interpreter, Pointer, Run, undefined, unsupported};
use std::rc::Rc;
use terrace_ir::*;
use terrace_support::{IdVec, SmallVec, WideInt};

pub(crate) struct Frame {
    pub function: Rc<Function>,
    pub values: IdVec<Inst, Datum>,
    /// The instruction that is running, or waiting for its callee.
    pub current: Inst,
    /// What is freed on return, in the order of allocation.
    pub stack: Vec<Pointer>,
    /// The arguments past the declared ones, laid out as on a stack.
    pub extra_args: Pointer,
}

impl Frame {
    pub fn describe(&self, module: &Module) -> String {
        let function = &self.function;
        let name =
            function.names.get(&self.current.into()).map(|&name| format!("%{} = ", module.str(name).escape_ascii()));
        let line = function.location(function.loc(self.current)).map(|location| format!(", line {}", location.line));
        let (keyword, owner) = (function.opcode(self.current).keyword(), module.shown_name(function.id));
        format!(", at `{}{keyword}` in `@{owner}`{}", name.unwrap_or_default(), line.unwrap_or_default())
    }
}

impl Interpreter<'_> {
    pub(crate) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a function is running")
    }

    pub(crate) fn operand(&mut self, value: Value) -> Run<Datum> {
        match value.as_inst() {
            Some(inst) => Ok(self.frame().values[inst].clone()),
            None if value.is_constant() => self.constant(value),
            None => Ok(Datum::VOID),
        }
    }

    /// Runs one instruction. Returns the outermost function's result once there is one.
    pub(crate) fn step(&mut self) -> Run<Option<Datum>> {
        self.fuel = self.fuel.checked_sub(1).map_or_else(|| unsupported("running for so long"), Ok)?;
        let (function, inst) = (Rc::clone(&self.frame().function), self.frame().current);
        let (module, op) = (self.module, function.op(inst));
        let operands =
            function.operands(inst).map(|operand| self.operand(operand)).collect::<Run<SmallVec<[_; 4]>>>()?;
        let types: SmallVec<[_; 4]> =
            function.operands(inst).map(|operand| function.type_of(module, operand)).collect();
        let result = match op.opcode {
            Opcode::Ret => return self.leave(operands.into_iter().next().unwrap_or(Datum::VOID)),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr | Opcode::Intrinsic => {
                return self.call_instruction(&function, inst, &operands, &types).map(|()| None);
            }
            Opcode::Resume => return self.resume(&operands[0]).map(|()| None),
            opcode if opcode.is_terminator() => {
                let target = self.branch_target(&function, inst, &operands[..operands.len().min(1)])?;
                return self.jump(target).map(|()| None);
            }
            Opcode::Load => {
                let value = self.load(op.ty, &operands[0], op.align())?;
                self.apply_load_metadata(&function, inst, value)?
            }
            Opcode::Store => self.store(types[0], &operands[0], &operands[1], op.align()).map(|()| Datum::VOID)?,
            Opcode::Alloca => {
                let size = module.alloc_size(op.extra_type()).saturating_mul(operands[0].number("the count")?);
                Datum::Pointer(self.allocate_on_stack(size, op.align())?)
            }
            Opcode::Fence => Datum::VOID,
            Opcode::CmpXchg | Opcode::AtomicRmw => self.update(op, types[1], &operands)?,
            Opcode::VaArg => self.next_extra_arg(op.ty, &operands[0])?,
            Opcode::LandingPad => self.exceptions.landed(),
            Opcode::CatchPad | Opcode::CleanupPad | Opcode::Low => {
                return unsupported(format!("`{}`", op.opcode.keyword()));
            }
            _ => self.operate(op, &operands, &types)?,
        };
        self.complete(result).map(|()| None)
    }

    /// Gives the current instruction its result, and goes on to what follows it.
    pub(crate) fn complete(&mut self, result: Datum) -> Run<()> {
        let frame = self.frame();
        let (function, inst) = (&frame.function, frame.current);
        frame.values[inst] = result;
        if let Some(next) = function.next_inst(inst) {
            frame.current = next;
            return Ok(());
        }
        let normal = function.successors(function.block_of(inst)).next();
        self.jump(normal.expect("an invoke or `callbr` has a successor"))
    }

    pub(crate) fn allocate_on_stack(&mut self, size: u64, align: Align) -> Run<Pointer> {
        let pointer = self.memory.allocate(ObjectKind::Stack, size, align)?;
        self.frame().stack.push(pointer);
        Ok(pointer)
    }

    fn branch_target(&mut self, function: &Function, inst: Inst, first: &[Datum]) -> Run<Block> {
        let mut targets = function.successors(function.block_of(inst));
        let target = match function.opcode(inst) {
            Opcode::Br => targets.next(),
            Opcode::CondBr => targets.nth(usize::from(first[0].defined("the condition")?.is_zero())),
            Opcode::Switch => {
                let value = Some(first[0].defined("the value")?);
                let case = function.pairs(inst).find(|&(case, _)| self.module.as_wide(case) == value);
                case.map(|(_, block)| block).or(targets.next())
            }
            Opcode::IndirectBr => match self.memory.object_at(first[0].pointer("the address")?) {
                Some((ObjectKind::Block(owner, tag), _)) if owner == function.id => {
                    targets.find(|&target| function.addressed_blocks.contains(&(tag, target)))
                }
                _ => None,
            },
            Opcode::Unreachable => return undefined("reaching `unreachable`"),
            opcode => return unsupported(format!("`{}`", opcode.keyword())),
        };
        target.map_or_else(|| undefined("a jump to an address that is not among the targets"), Ok)
    }

    /// All phis take their values at once.
    pub(crate) fn jump(&mut self, target: Block) -> Run<()> {
        let function = Rc::clone(&self.frame().function);
        let from = function.block_of(self.frame().current);
        let mut incoming = SmallVec::<[_; 4]>::new();
        for phi in function.phis(target) {
            let value = self.operand(function.incoming(phi, from).expect("a phi names each predecessor"))?;
            incoming.push((phi, self.apply_float_flags(function.op(phi), &value)));
        }
        let frame = self.frame();
        incoming.into_iter().for_each(|(phi, value)| frame.values[phi] = value);
        frame.current = function.first_non_phi(target).expect("a block has a terminator");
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

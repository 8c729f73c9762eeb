//! Unoptimized code in one walk from the IR to instructions, with no legalizing and no machine function in between.
//!
//! It knows what front ends mostly write: integers of up to 64 bits, pointers, `float`, `double`, pairs of those, and
//! plain calls. At anything else it gives up, and the whole function goes through the usual stages.

mod assembly;
mod calls;
mod floats;
mod integers;
mod memory;
mod values;

use crate::Features;
use terrace_codegen::debug::{Spot, Variables};
use terrace_codegen::module::{ExceptionTable, FunctionEmitter, ModuleEmitter};
use terrace_codegen::native::PAGE_SIZE;
use terrace_ir::*;
use terrace_mc::{self as mc, Assembler, Cfi, Label, LineFlags};
use terrace_support::graph::Lists;
use terrace_support::{HashMap, IdVec};
use terrace_x86_asm::{self as asm, Arithmetic, Cond, Inst as Code, Mem, Mnemonic as M, Source, Transfer};
use values::{Bank, Place, Reg, State};

const RAX: Reg = 0;
const RCX: Reg = 1;
const RDX: Reg = 2;
const RSP: Reg = 4;
const RBP: Reg = 5;
/// These two never hold a value.
const SCRATCH: Reg = 11;
const VECTOR_SCRATCH: Reg = 31;

const DWARF_RBP: u8 = 6;
const DWARF_RSP: u8 = 7;
/// From the frame pointer to the caller's stack pointer.
const FRAME_LINK: i32 = 16;
const MAX_FRAME: u64 = 1 << 30;

struct Generator<'a, 'o, 'c> {
    module: &'a Module,
    function: &'a Function,
    emitter: ModuleEmitter<'a>,
    out: &'o mut FunctionEmitter<'c>,
    features: Features,
    states: IdVec<Inst, State>,
    /// The value in each register whose bit is set in `occupied`.
    holders: [Inst; 32],
    occupied: u32,
    /// The registers that the current instruction needs.
    locked: u32,
    /// The comparison whose outcome is in the flags, for the branch that comes next.
    pending: Option<Cond>,
    /// An address that has no code, since the access that comes next adds these bytes to its base.
    folded: (Inst, i32),
    /// The bytes that are taken below the frame pointer, and those for outgoing arguments.
    depth: u64,
    outgoing: u32,
    /// Where predecessors leave each phi's value. Since only the phi reads it, no edge needs a block of its own.
    inboxes: HashMap<Inst, i32>,
    /// The home of the `sret` argument, which is also the result.
    result_pointer: Option<i32>,
    first_label: Label,
    /// Stands for the frame's size, which is known only at the end.
    frame_size: Label,
    exceptions: ExceptionTable,
    module_assembler: &'a Assembler,
    /// Made for the function's first inline assembly.
    assembler: Option<Assembler>,
    /// Set where giving up at once would take an `Option` on every path.
    has_given_up: bool,
}

/// The bits of a value that fits a general register; `None` for any other type.
#[inline(always)]
fn width_of(ty: Type) -> Option<u32> {
    match ty {
        Type::PTR | Type::I64 => Some(64),
        Type::I32 | Type::I16 | Type::I8 | Type::I1 => Some(ty.width()),
        _ => None,
    }
}

/// The bytes of the operation that computes on so many bits. Those above the value's own are unspecified.
#[inline(always)]
fn size_for(width: u32) -> u8 {
    if width == 64 { 8 } else { 4 }
}

fn general(reg: Reg, size: u8) -> asm::Reg {
    asm::Reg::gpr(reg, size)
}

fn vector(reg: Reg) -> asm::Reg {
    asm::Reg::vector(reg & 15, 16)
}

/// `None` if the function has anything that is not known here. What was emitted must then be thrown away.
pub fn generate(
    emitter: ModuleEmitter,
    module_assembler: &Assembler,
    function: &Function,
    features: Features,
    out: &mut FunctionEmitter,
) -> Option<(ExceptionTable, Variables)> {
    let (module, order) = (emitter.module(), function.dominators_first());
    let attrs = function.attrs(module, AttrPlace::Function);
    let is_special =
        [Attr::Naked, Attr::AlignStack, Attr::Ssp, Attr::SspStrong, Attr::SspReq].map(|attr| attrs.has(attr));
    if is_special.contains(&true) || !features.may_add_vectors() || attrs.text(module, "stackrealign").is_some() {
        return None;
    }
    let mut generator = Generator {
        module,
        function,
        emitter,
        features,
        states: IdVec::filled(State::default(), function.inst_capacity()),
        holders: [Inst::NONE; 32],
        occupied: 0,
        locked: 0,
        pending: None,
        folded: (Inst::NONE, 0),
        depth: 0,
        outgoing: 0,
        inboxes: HashMap::default(),
        result_pointer: None,
        first_label: out.stream.new_labels(function.block_capacity() as u32),
        frame_size: out.stream.new_label(),
        exceptions: ExceptionTable::default(),
        module_assembler,
        assembler: None,
        has_given_up: false,
        out,
    };
    generator.open_frame();
    generator.receive_params()?;
    generator.blocks(&order)?;

    let Generator { states, depth, outgoing, exceptions, assembler, frame_size, .. } = generator;
    assembler.map_or(Ok(()), |mut assembler| assembler.finish(&mut out.stream)).ok()?;
    let size = (depth + u64::from(outgoing)).next_multiple_of(16);
    if size > MAX_FRAME || size > PAGE_SIZE.into() && attrs.text(module, "probe-stack").is_some() {
        return None;
    }
    out.stream.equate(frame_size, mc::Expr::Value(mc::Value::constant(size as i64)));
    let spot_of = |inst: Inst| match states[inst] {
        State { is_frame_address: true, offset, .. } => Some(Spot::FrameAddress((offset - FRAME_LINK).into())),
        State { home, .. } => (home != 0).then_some(Spot::InFrame((home - FRAME_LINK).into())),
    };
    Some((exceptions, out.read_declared_variables(function, &order, spot_of)))
}

impl Generator<'_, '_, '_> {
    #[inline]
    fn put(&mut self, code: Code) {
        asm::emit(&mut self.out.stream, &code).expect("an instruction that exists");
    }

    #[inline(always)]
    fn compute(&mut self, operation: Arithmetic, size: u8, to: Reg, source: Source) {
        asm::emit_arithmetic(&mut self.out.stream, operation, size, to, source).expect("an instruction that exists");
    }

    #[inline(always)]
    fn transfer(&mut self, transfer: Transfer, size: u8, reg: Reg, place: Place) {
        asm::emit_transfer(&mut self.out.stream, transfer, size, reg, place.base, place.offset)
            .expect("a move that exists");
    }

    #[inline]
    fn label(&self, block: Value) -> Label {
        Label(self.first_label.0 + block.as_block().expect("a block").0)
    }

    #[inline]
    fn jump(&mut self, condition: Option<Cond>, target: Label) {
        asm::emit_jump(&mut self.out.stream, condition, target).expect("a jump that exists");
    }

    fn move_stack_pointer(&mut self, by_frame: M) {
        let size = asm::Operand::Address(self.frame_size.into(), mc::Modifier::None, 0);
        self.put(Code::binary(by_frame, asm::Reg::RSP, size));
    }

    fn open_frame(&mut self) {
        self.put(Code::unary(M::PUSH, asm::Reg::RBP));
        self.out.stream.cfi(Cfi::DefCfaOffset(FRAME_LINK.into()));
        self.out.stream.cfi(Cfi::Offset(DWARF_RBP, (-FRAME_LINK).into()));
        self.compute(Arithmetic::Move, 8, RBP, Source::Reg(RSP));
        self.out.stream.cfi(Cfi::DefCfaRegister(DWARF_RBP));
        self.move_stack_pointer(M::SUB);
        self.out.locate(self.function, Loc::NONE, LineFlags::PROLOGUE_END);
    }

    /// Returns an offset from the frame pointer. It is of no use if the frame is too large, which is seen at the end.
    #[inline]
    fn reserve(&mut self, size: u64, align: Align) -> i32 {
        self.depth = align.round_up(self.depth.min(MAX_FRAME) + size.clamp(1, MAX_FRAME));
        -(self.depth.min(MAX_FRAME) as i32)
    }

    fn blocks(&mut self, order: &[Block]) -> Option<()> {
        let (function, mut inputs) = (self.function, Vec::new());
        for phi in order.iter().flat_map(|&block| function.phis(block)) {
            Bank::of(function.ty(phi))?;
            let inbox = self.reserve(8, Align::of(8));
            self.inboxes.insert(phi, inbox);
            inputs.extend(function.pairs(phi).map(|(value, from)| (from.0, (phi, value))));
        }
        let inputs = (!inputs.is_empty()).then(|| Lists::group(function.block_capacity(), &inputs));
        for (index, &block) in order.iter().enumerate() {
            self.out.stream.bind(self.label(block.into()));
            let (start, end) = (self.out.stream.progress(), function.terminator(block));
            for inst in function.insts(block) {
                self.locked = 0;
                if function.attachments(inst) != Attachments::NONE
                    && function.attachment(self.module, inst, MdKind::PCSECTIONS).is_some()
                {
                    return None;
                }
                self.out.locate(function, function.loc(inst), LineFlags::empty());
                if inst != end {
                    self.instruction(inst)?;
                }
            }
            let inputs = inputs.as_ref().map_or(&[][..], |inputs| inputs.of(block.0 as usize));
            self.end_block(end, inputs, order.get(index + 1).copied(), start)?;
            (!self.has_given_up).then_some(())?;
        }
        // The address of a block that nothing reaches only has to be some address.
        let reached: terrace_support::HashSet<_> =
            order.iter().filter(|_| !function.addressed_blocks.is_empty()).collect();
        for &(tag, block) in &function.addressed_blocks {
            let label = self.label(if reached.contains(&block) { block } else { Function::ENTRY }.into());
            self.out.stream.alias(self.emitter.block_symbol(function.id, tag), mc::Value::of(label));
        }
        Some(())
    }

    #[inline(always)]
    fn instruction(&mut self, inst: Inst) -> Option<()> {
        use Opcode::*;
        let op = self.function.op(inst);
        match op.opcode {
            Load => self.load(inst, op),
            Store => self.store(inst, op),
            Alloca => self.allocate(inst, op),
            PtrAdd | Gep => self.offset_pointer(inst, op),
            Call => self.call(inst, op),
            ICmp => self.compare(inst, op),
            Add | Sub | And | Or | Xor | Mul => self.arithmetic(inst, op),
            Shl | LShr | AShr => self.shift(inst, op),
            UDiv | SDiv | URem | SRem => self.divide(inst, op),
            Trunc | ZExt | SExt | PtrToInt | PtrToAddr | IntToPtr | Freeze => self.resize(inst, op),
            FAdd | FSub | FMul | FDiv | FNeg | FCmp | FPExt | FPTrunc | SIToFP | UIToFP | FPToSI | FPToUI | BitCast => {
                self.float_operation(inst, op)
            }
            Select => self.select(inst, op),
            ExtractValue | InsertValue => self.field_access(inst, op),
            Intrinsic => self.intrinsic(inst, op),
            // The unwinder would pass by the code that gives a phi its value.
            LandingPad if self.function.previous_inst(inst).is_none() => self.receive_result(inst, op.ty),
            Phi => {
                let reg = self.fresh(Bank::of(op.ty)?);
                self.fetch(reg, Place::frame(self.inboxes[&inst]));
                self.define(inst, reg)
            }
            _ => None,
        }
    }

    /// Values stay in registers only if the next block is entered from here alone. Getting them out leaves the flags alone.
    fn end_block(&mut self, end: Inst, inputs: &[(Inst, Value)], next: Option<Block>, start: u32) -> Option<()> {
        let (function, op) = (self.function, self.function.op(end));
        let joined = next.filter(|&next| function.edge_count(next) == 1).map(Value::from);
        let (operand, next) = (|index| function.operand(end, index), next.map(Value::from));
        if op.opcode == Opcode::Invoke {
            self.call(end, op)?;
        }
        for &(phi, value) in inputs {
            self.locked = 0;
            self.store_word(value, Place::frame(self.inboxes[&phi]));
        }
        self.locked = 0;
        let target = match op.opcode {
            Opcode::Br => operand(0),
            Opcode::Invoke => operand(function.operand_count(end) - 2),
            Opcode::CondBr => {
                let mut condition = self.pending.take().unwrap_or_else(|| self.test(operand(0)));
                let mut sides = [operand(1), operand(2)];
                if Some(sides[0]) == next {
                    (condition, sides) = (condition.negated(), [sides[1], sides[0]]);
                }
                let held = self.occupied;
                self.save_all();
                self.jump(Some(condition), self.label(sides[0]));
                self.occupied = held;
                sides[1]
            }
            Opcode::Switch if op.aux != 0 => return self.jump_through_table(end, op),
            Opcode::IndirectBr => {
                let address = self.read(operand(0));
                self.save_all();
                self.put(Code::unary(M::JMP, general(address, 8)));
                return Some(());
            }
            Opcode::Ret => return self.leave(end, next.is_some()),
            Opcode::Resume => return self.resume(operand(0)),
            Opcode::Unreachable => {
                self.occupied = 0;
                self.put(Code::nullary(M::UD2));
                return Some(());
            }
            _ => return None,
        };
        if Some(target) != joined {
            self.save_all();
        }
        // A block with nothing but a jump has code, so that a debugger can stop there.
        if Some(target) != next || self.out.stream.progress() == start {
            self.jump(None, self.label(target));
        }
        Some(())
    }

    /// The entries are 32-bit distances from the table, and the index is known to be in range.
    fn jump_through_table(&mut self, switch: Inst, op: Op) -> Option<()> {
        let (function, table) = (self.function, self.out.stream.new_label());
        let mut targets = vec![self.label(function.operand(switch, 1)); op.extra as usize];
        for (case, target) in function.pairs(switch) {
            targets[self.module.as_u64(case)? as usize] = self.label(target.into());
        }
        let index = self.take(function.operand(switch, 0));
        self.save_all();
        self.put(Code::binary(M::LEA, general(SCRATCH, 8), Mem::rip(table)));
        let entry = Mem::at(general(SCRATCH, 8), 0).indexed(general(index, 8), 4).sized(4);
        self.put(Code::binary(M::MOVSXD, general(index, 8), entry));
        self.compute(Arithmetic::Add, 8, index, Source::Reg(SCRATCH));
        self.put(Code::unary(M::JMP, general(index, 8)));
        self.out.jump_table(table, targets).ok()
    }
}

//! Drives a target's instruction selection, and keeps what every target's patterns need.
//!
//! Instructions are visited last to first. A pattern asks for the registers of the values at its leaves, and an
//! instruction without effects gets code only if something has asked for it. So whatever a pattern covers is simply
//! never asked for, and is covered again by each user that can.

use crate::debug::Anchor;
use crate::legalize::Signature;
use crate::module::ModuleEmitter;
use crate::native::{Arguments, Calls, Tables};
use crate::prepare::{has_stack_objects, is_marker};
use terrace_analysis::BlockFrequencies;
use terrace_ir::*;
use terrace_machine::*;
use terrace_support::graph::Lists;
use terrace_support::{BitSet, Diagnostic, HashMap, IdVec, Result};

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub emitter: ModuleEmitter<'a>,
    pub signature: Signature,
    pub optimize: bool,
    /// The `alloca` of the stack protector.
    pub canary: Option<Inst>,
}

pub struct Selection<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub machine: MachineFunction,
    pub optimize: bool,
    pub setup: Setup<'a>,
    pub tables: Tables,
    pub params: Arguments,
    /// The call that the last `ret` has turned into a jump.
    pub(crate) tail_call: Inst,
    /// Real registers, and the virtual ones that hold what they had on entry.
    pub(crate) entry_values: Vec<(Reg, Reg)>,
    /// A `musttail` call overwrites the stack arguments.
    pub(crate) overwrites_arguments: bool,
    /// The first constant that could not be made. Keeping it here spares every pattern a `Result`.
    pub error: Option<Diagnostic>,
    /// The instruction that is being selected.
    pub root: Inst,
    /// Each machine block's IR block.
    pub order: IdVec<MBlock, Block>,
    pub block_ids: IdVec<Block, MBlock>,
    /// The slot of each static `alloca`.
    pub objects: IdVec<Inst, Slot>,
    /// The first register of each instruction that has been asked for.
    pub regs: IdVec<Inst, Reg>,
    /// The registers that something reads, so far.
    pub demanded: BitSet<Reg>,
    /// Whether a callee may be given a pointer into this frame.
    pub has_stack_objects: bool,
    /// In order, once all is selected.
    pub anchors: Vec<Anchor>,
    flow: Option<Flow>,
    /// Two instructions have the same epoch if they are in one block with no write to memory between them.
    epochs: IdVec<Inst, u32>,
    feeds_phi: BitSet<Inst>,
    /// The registers of constants that several uses share, by the block at whose end they are made.
    shared_constants: HashMap<(Block, Recipe), Reg>,
    hoisted: HashMap<Block, Vec<Reg>>,
    /// Constants for the code since the last call, which will be made at its start.
    nearby_constants: Vec<Reg>,
    /// Where the code of the current instruction starts.
    group: usize,
    block: Block,
}

/// What only optimization needs to know about control flow.
struct Flow {
    tree: DomTree,
    loops: LoopForest,
    frequencies: BlockFrequencies,
}

impl<'a> Selection<'a> {
    /// `function` must be legal, with no unreachable block.
    pub fn new(function: &'a Function, setup: Setup<'a>) -> Self {
        let (module, optimize) = (setup.emitter.module(), setup.optimize);
        let flow = optimize.then(|| {
            let cfg = Cfg::new(function);
            let tree = DomTree::new(&cfg);
            let loops = LoopForest::new(&cfg, &tree);
            Flow { frequencies: BlockFrequencies::new(module, function, &cfg, &loops), tree, loops }
        });
        let order = flow.as_ref().map_or_else(|| function.dominators_first(), |flow| flow.loops.order().to_vec());
        let is_profiled = terrace_analysis::is_profiled(module, function);
        let mut machine = MachineFunction { is_profiled, ..MachineFunction::default() };
        let mut block_ids = IdVec::filled(MBlock::NONE, function.block_capacity());
        let (mut epochs, mut epoch) = (IdVec::filled(0, function.inst_capacity()), 0);
        for (index, &block) in order.iter().enumerate() {
            block_ids[block] = MBlock(index as u32);
            epoch += 1;
            for inst in function.insts(block) {
                epochs[inst] = epoch;
                // No jump tells the commonest opcodes apart, since they come in no order that a processor could learn.
                let op = function.op(inst);
                let is_pinned = matches!(op.opcode, Opcode::Store | Opcode::Br | Opcode::CondBr);
                let is_plain_load = (op.opcode == Opcode::Load) & (op.extra == 0) & op.flags.is_empty();
                if is_pinned | is_plain_load | matches!(op.opcode, Opcode::PtrAdd | Opcode::ICmp | Opcode::Add) {
                    epoch += u32::from(is_pinned);
                    continue;
                }
                machine.returns_twice |= function.returns_twice(module, inst);
                epoch += u32::from(has_effects(module, function, inst));
            }
        }
        let sharing: &[Block] = if optimize && !machine.returns_twice { &order } else { &[] };
        let objects = crate::stack_objects::assign_slots(module, function, sharing, &mut machine.slots);
        machine.insts.raw.reserve(function.inst_capacity() * 2);
        machine.operands.reserve(function.inst_capacity() * 4);
        machine.regs.raw.reserve(function.inst_capacity());
        machine.edges.raw.reserve(order.len() * 2);
        Self {
            module,
            function,
            optimize,
            setup,
            tables: Tables::default(),
            params: Arguments::default(),
            tail_call: Inst::NONE,
            entry_values: Vec::new(),
            overwrites_arguments: false,
            error: None,
            root: Inst::NONE,
            order: order.into(),
            block_ids,
            objects,
            regs: IdVec::filled(Reg::NONE, function.inst_capacity()),
            demanded: BitSet::with_capacity(function.inst_capacity()),
            has_stack_objects: !optimize || machine.returns_twice || has_stack_objects(module, function),
            machine,
            anchors: Vec::new(),
            flow,
            epochs,
            feeds_phi: BitSet::default(),
            shared_constants: HashMap::default(),
            hoisted: HashMap::default(),
            nearby_constants: Vec::new(),
            group: 0,
            block: Block::NONE,
        }
    }

    /// Appends an instruction to the code of the root.
    #[inline(always)]
    pub fn emit_with(&mut self, opcode: u16, traits: Traits, variant: u8, operands: &[Operand]) {
        let (first_operand, operand_count) = (self.machine.operands.len() as u32, operands.len() as u32);
        self.machine.operands.extend_from_slice(operands);
        let loc = self.function.loc(self.root).0;
        self.machine.insts.push(InstData { opcode, traits, variant, first_operand, operand_count, loc });
    }

    #[inline]
    pub fn emit_shared(&mut self, opcode: u16, operands: &[Operand]) {
        self.emit_with(opcode, Traits::empty(), 0, operands);
    }

    /// The size matters only if neither side is a virtual register.
    #[inline]
    pub fn copy(&mut self, to: Reg, from: Place, size: u8) {
        if let Place::Reg(source) = from
            && source.is_real()
            && !to.is_real()
        {
            self.machine.regs[to].source = source.0 as u8;
        }
        let from = match from {
            Place::Recipe(recipe) => Operand::Constant { recipe, size },
            _ => Operand::read(from.reg().expect("a copy is from a register or a recipe"), size),
        };
        self.emit_shared(opcodes::COPY, &[Operand::def(to, size), from]);
    }

    pub fn frequency(&self, block: Block) -> f32 {
        self.flow.as_ref().map_or(1.0, |flow| flow.frequencies.frequency(block))
    }

    /// Whether the root may read the memory that `load` does, in its place.
    #[inline]
    pub fn can_fold_load(&self, load: Inst) -> bool {
        let function = self.function;
        function.opcode(load) == Opcode::Load
            && function.use_count(load) == 1
            && self.epochs[load] == self.epochs[self.root]
            && function.op(load).is_simple_access()
            && function.attachment(self.module, load, MdKind::PCSECTIONS).is_none()
    }

    /// Whether nothing between the two instructions writes to memory.
    #[inline]
    pub fn is_same_epoch(&self, first: Inst, second: Inst) -> bool {
        self.epochs[first] == self.epochs[second]
    }

    #[inline]
    pub fn feeds_phi(&self, inst: Inst) -> bool {
        self.feeds_phi.contains(inst)
    }

    /// Whether `inst` is in the root's block.
    #[inline]
    pub fn is_near(&self, inst: Inst) -> bool {
        self.function.block_of(inst) == self.block
    }

    /// Whether `inst` is in the root's block, or in the only one that branches to it.
    #[inline]
    pub fn is_near_or_just_before(&self, inst: Inst) -> bool {
        let block = self.function.block_of(inst);
        block == self.block
            || self.function.edge_count(self.block) == 1
                && self.function.successors(block).take(2).any(|next| next == self.block)
    }

    /// Whether `inst` is in the same innermost loop as the root, so that repeating its work there costs no more.
    #[inline]
    pub fn is_in_same_loop(&self, inst: Inst) -> bool {
        let block = self.function.block_of(inst);
        block == self.block
            || self.flow.as_ref().is_some_and(|flow| flow.loops.loop_of(block) == flow.loops.loop_of(self.block))
    }

    /// Whether the root seems to be the last to need `value`, and so may overwrite it. Ask before asking for it.
    #[inline]
    pub fn dies_here(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| !self.demanded.contains(self.regs[inst]) && self.is_in_same_loop(inst))
    }

    /// The block before the root's loop, if making a constant there is cheaper than making it here.
    pub fn hoisting_place(&self) -> Option<Block> {
        let flow = self.flow.as_ref()?;
        let before = flow.tree.parent(flow.loops.header(flow.loops.loop_of(self.block)?))?;
        (self.frequency(self.block) > 1.5 * self.frequency(before)).then_some(before)
    }

    /// A register that holds `model`'s recipe, made before the root's loop, or else shared with nearby uses.
    pub fn shared_constant(&mut self, model: VirtualReg) -> Reg {
        let Some(place) = self.hoisting_place() else {
            let recent = self.nearby_constants.iter().rev().take(8);
            let known = recent.copied().find(|&reg| self.machine.regs[reg].recipe == model.recipe);
            return known.unwrap_or_else(|| *self.nearby_constants.push_mut(self.machine.regs.push(model)));
        };
        let make = || *self.hoisted.entry(place).or_default().push_mut(self.machine.regs.push(model));
        *self.shared_constants.entry((place, model.recipe)).or_insert_with(make)
    }

    /// Whether the function does nothing after `call` but return its result, or nothing.
    pub fn is_in_tail_position(&self, call: Inst) -> bool {
        let (module, function) = (self.module, self.function);
        let mut rest = std::iter::successors(function.next_inst(call), |&inst| function.next_inst(inst));
        let is_field = |inst| function.opcode(inst) == Opcode::ExtractValue && function.operand(inst, 0) == call.into();
        let Some(ret) = rest.find(|&inst| !is_marker(function, inst) && !is_field(inst)) else { return false };
        let passes_on = |(value, index): (Value, i64)| match function.defined_by(value, Opcode::ExtractValue) {
            Some(field) => is_field(field) && function.operand(field, 1).as_small_int() == Some(index),
            None => value == call.into() && index == 0 || module.is_undef_or_poison(value),
        };
        let own = function.attrs(module, AttrPlace::Result);
        let extends_alike = |attr| !own.has(attr) || function.call_has_attr(module, call, AttrPlace::Result, attr);
        function.opcode(ret) == Opcode::Ret
            && function.operands(ret).zip(0..).all(passes_on)
            && [Attr::ZeroExt, Attr::SignExt].into_iter().all(extends_alike)
    }

    /// The instruction of which `field` is a result, if no code stands between that and the root.
    pub fn source_just_before_root(&self, field: Inst) -> Option<Inst> {
        let function = self.function;
        let source = function.operand(field, 0).as_inst()?;
        let mut earlier =
            std::iter::successors(function.previous_inst(self.root), |&inst| function.previous_inst(inst));
        earlier.find(|&inst| function.opcode(inst) != Opcode::ExtractValue).filter(|&inst| inst == source)
    }

    /// Enters the landing pad of an `invoke` in the exception table.
    pub(crate) fn add_pad_action(&mut self, invoke: Inst) {
        let (function, block) = (self.function, self.function.block_of(invoke));
        let pad = function.successors(block).next_back().and_then(|pad| function.first_non_phi(pad));
        let action = self.tables.exceptions.pad_action(self.module, function, pad.expect("an unwind block has a pad"));
        self.tables.pad_actions.insert(self.block_ids[block], action);
    }

    /// The index of the root's edge to each of its successors.
    pub fn edge_indices(&self) -> HashMap<Block, u32> {
        let mut indices = HashMap::default();
        for successor in self.function.successors(self.block) {
            let next = indices.len() as u32;
            indices.entry(successor).or_insert(next);
        }
        indices
    }

    /// Code is gathered backwards, so each root's is turned around, and the whole again at the end.
    #[inline]
    fn close_group(&mut self) {
        if self.machine.insts.len() > self.group + 1 {
            self.machine.insts.raw[self.group..].reverse();
        }
        self.group = self.machine.insts.len();
    }

    fn make_constants(&mut self, regs: &[Reg]) {
        for &reg in regs {
            let VirtualReg { recipe, size, .. } = self.machine.regs[reg];
            self.copy(reg, Place::Recipe(recipe), size);
        }
        self.close_group();
    }

    #[inline]
    fn make_nearby_constants(&mut self) {
        if !self.nearby_constants.is_empty() {
            let mut regs = std::mem::take(&mut self.nearby_constants);
            self.make_constants(&regs);
            regs.clear();
            self.nearby_constants = regs;
        }
    }

    /// For each block, the phis that it gives a value, grouped by their block.
    fn phi_inputs(&mut self) -> Lists<(Inst, Value)> {
        let (function, mut inputs) = (self.function, Vec::new());
        for phi in
            self.order.raw.iter().flat_map(|&block| function.phis(block)).filter(|&phi| function.use_count(phi) > 0)
        {
            for (value, from) in function.pairs(phi) {
                inputs.push((from.0, (phi, value)));
                value.as_inst().into_iter().for_each(|inst| _ = self.feeds_phi.insert(inst));
            }
        }
        Lists::group(function.block_capacity(), &inputs)
    }

    /// An integer, a null pointer, or an undefined one of those, extended by its sign. `true` is 1.
    #[inline]
    pub fn number(&self, value: Value) -> Option<i64> {
        let is_zero = || {
            crate::native::is_general(self.function.type_of(self.module, value))
                && (self.module.is_zero(value) || self.module.is_undef_or_poison(value))
        };
        match value {
            Value::TRUE => Some(1),
            _ if !value.is_constant() => None,
            _ => self.module.as_i64(value).or_else(|| is_zero().then_some(0)),
        }
    }
}

/// Whether an instruction must have code though nothing asks for its result. Loads cannot be folded across one.
#[inline]
fn has_effects(module: &Module, function: &Function, inst: Inst) -> bool {
    match function.opcode(inst).class() {
        Class::IntBinary | Class::FloatBinary | Class::Cast | Class::Compare => false,
        Class::Terminator | Class::Pad => true,
        _ if function.opcode(inst) == Opcode::Call => true,
        _ => !function.effects(module, inst).is_removable() && !is_marker(function, inst),
    }
}

/// Fills the selection's machine function.
pub fn select_all<'a>(selector: &mut impl Calls<'a>) -> Result<()> {
    let function = selector.function;
    selector.place_params()?;
    selector.read_frame_attributes();
    let inputs = selector.phi_inputs();
    let mut arrivals = HashMap::default();
    for &block in &selector.order.raw {
        let call = function.terminator(block);
        if function.opcode(call).has_callee() && !function.ty(call).is_void() {
            let successors =
                function.successors(block).take(if function.opcode(call) == Opcode::Invoke { 1 } else { usize::MAX });
            arrivals.extend(successors.filter(|&next| function.edge_count(next) == 1).map(|next| (next, call)));
        }
    }
    let mut blocks = Vec::with_capacity(selector.order.len());
    let mut edge_to = IdVec::filled(EdgeId::NONE, function.block_capacity());
    for id in selector.order.ids().rev() {
        let (block, first_inst) = (selector.order[id], selector.machine.insts.len() as u32);
        (selector.block, selector.root) = (block, function.terminator(block));
        let edges = add_edges(selector, id, inputs.of(block.0 as usize), &mut edge_to);
        let mut later_epoch = u32::MAX;
        for inst in function.insts_backward(block).take_while(|&inst| function.opcode(inst) != Opcode::Phi) {
            let (is_last, epoch) = (later_epoch == u32::MAX, selector.epochs[inst]);
            if (std::mem::replace(&mut later_epoch, epoch) != epoch) | (selector.regs[inst] != Reg::NONE) {
                selector.root = inst;
                if !selector.nearby_constants.is_empty() && function.opcode(inst) == Opcode::Call {
                    selector.make_nearby_constants();
                }
                let start = selector.machine.insts.len();
                selector.select_operation(inst)?;
                if function.attachments(inst) != Attachments::NONE
                    && let Some(node) = function.attachment(selector.module, inst, MdKind::PCSECTIONS)
                {
                    selector.mark(start, node);
                }
                selector.close_group();
            }
            if function.has_records() && function.records(inst).next().is_some() {
                let emitted = selector.machine.insts.len() as u32;
                selector.anchors.push((inst, MInst(emitted)));
            }
            if !selector.hoisted.is_empty()
                && is_last
                && let Some(regs) = selector.hoisted.remove(&block)
            {
                selector.make_constants(&regs);
            }
        }
        selector.make_nearby_constants();
        match arrivals.get(&block) {
            // Inline assembly has taken its results before it ends its block.
            Some(&call) if selector.module.as_inline_asm(function.operand(call, 0)).is_some() => {}
            Some(&call) => selector.receive_results(call),
            None if block == Function::ENTRY => {
                selector.root = Inst::NONE;
                selector.receive_params();
            }
            None => {}
        }
        selector.close_group();
        let insts = first_inst..selector.machine.insts.len() as u32;
        blocks.push(MachineBlock { insts, edges, frequency: selector.frequency(block) });
    }
    let Selection { machine, anchors, .. } = &mut **selector;
    let total = machine.insts.len() as u32;
    anchors.reverse();
    anchors.iter_mut().for_each(|anchor| anchor.1 = MInst(total - anchor.1.0));
    machine.insts.raw.reverse();
    let turn =
        |block: MachineBlock| MachineBlock { insts: total - block.insts.end..total - block.insts.start, ..block };
    machine.blocks = blocks.into_iter().rev().map(turn).collect();
    selector.find_addressed_blocks();
    Ok(())
}

/// Adds an edge to each distinct successor of `from`, with the copies of its phis.
fn add_edges<'a>(
    selector: &mut impl Calls<'a>,
    from: MBlock,
    inputs: &[(Inst, Value)],
    edge_to: &mut IdVec<Block, EdgeId>,
) -> std::ops::Range<u32> {
    let (function, block, first) = (selector.function, selector.block, selector.machine.edges.len() as u32);
    let frequency = selector.frequency(block);
    for (index, successor) in function.successors(block).enumerate() {
        if edge_to[successor].some().is_none_or(|edge| edge.0 < first) {
            let to = selector.block_ids[successor];
            edge_to[successor] = selector.machine.edges.push(Edge { from, to, frequency: 0.0, copies: 0..0 });
        }
        let probability = selector.flow.as_ref().map_or(0.5, |flow| flow.frequencies.probabilities(block)[index]);
        selector.machine.edges[edge_to[successor]].frequency += frequency * probability;
    }
    for group in inputs.chunk_by(|a, b| function.block_of(a.0) == function.block_of(b.0)) {
        let start = selector.machine.copies.len() as u32;
        for same_phi in group.chunk_by(|a, b| a.0 == b.0) {
            let (module, (phi, value)) = (selector.module, same_phi[0]);
            // An `i1` must be 0 or 1 even when it is undefined.
            let is_free = module.is_undef_or_poison(value) && module.type_of(value) != Type::I1;
            let copy = EdgeCopy { to: selector.result(phi), from: (!is_free).then(|| selector.source(value)) };
            selector.machine.copies.push(copy);
        }
        let end = selector.machine.copies.len() as u32;
        selector.machine.edges[edge_to[function.block_of(group[0].0)]].copies = start..end;
    }
    first..selector.machine.edges.len() as u32
}

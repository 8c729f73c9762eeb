//! The structure of a body: complete blocks, phis that match their edges, and definitions that dominate their uses.

use super::{Checked, Violation, calls, check_operation, exceptions, metadata, require, special_values};
use crate::{
    Attachments, Block, Cfg, Class, DomTree, Function, Inst, MdKind, Module, Op, Opcode, Type, Value, ValueKind,
};
use std::cell::{Cell, OnceCell};
use terrace_support::IdVec;
use terrace_support::graph::Lists;

const UNCONSTRAINED: usize = 16;

/// Most functions need neither dominators nor predecessors, so each is built when it is first asked for.
struct BodyVerifier<'a> {
    module: &'a Module,
    function: &'a Function,
    result: Type,
    dominance: OnceCell<(Cfg, DomTree)>,
    predecessors: OnceCell<Lists<Block>>,
    /// For the phi being checked: how many edges from each block it has yet to name, and the value that they bring.
    edges: IdVec<Block, (u32, Value)>,
    /// Room for one instruction's operands and their types.
    operands: Vec<Value>,
    types: Vec<Type>,
    /// Some of the sets of attachments that have been seen to hold nothing to check.
    unconstrained: [Attachments; UNCONSTRAINED],
    has_exceptions: bool,
    has_special_values: Cell<bool>,
}

pub(super) fn verify(module: &Module, function: &Function) -> Vec<Violation> {
    let in_function = |rule| Violation::in_global(module, function.id, rule);
    let in_inst = |inst, rule| Violation::in_inst(module, function, inst, rule);
    let signature = module.function_type(module.global(function.id).value_type);
    let has_params = function.args().map(|arg| function.ty(arg)).eq(signature.params.iter().copied());
    let own_rules = require(has_params, "the arguments differ from the function's type")
        .and(require(function.edge_count(Function::ENTRY) == 0, "no branch may lead to the entry block"))
        .and(require(!function.is_address_taken(Function::ENTRY), "the entry block has no address"))
        .and(metadata::check_global_attachments(module, module.global(function.id), function.own_attachments))
        .and(calls::check_argument_uses(module, function));
    let mut violations: Vec<_> = own_rules.err().map(in_function).into_iter().collect();
    let mut verifier = BodyVerifier {
        module,
        function,
        result: signature.result,
        dominance: OnceCell::new(),
        predecessors: OnceCell::new(),
        edges: IdVec::new(),
        operands: Vec::new(),
        types: Vec::new(),
        unconstrained: [Attachments::NONE; UNCONSTRAINED],
        has_exceptions: false,
        has_special_values: function
            .args()
            .any(|arg| special_values::is_swift_error(module, function, arg.into()))
            .into(),
    };
    for block in function.blocks() {
        let Some(last) = function.last_inst(block) else {
            violations.push(in_function("a block is empty"));
            continue;
        };
        let mut allows_phi = true;
        for inst in function.insts(block) {
            if let Err(rule) = verifier.check(block, inst, inst == last, allows_phi) {
                violations.push(in_inst(inst, rule));
                // A phi may have left some counts behind.
                if function.opcode(inst) == Opcode::Phi {
                    verifier.edges.raw.clear();
                }
            }
            allows_phi = function.opcode(inst) == Opcode::Phi;
        }
    }
    // The rules between instructions rely on each one's own.
    if violations.is_empty() {
        let mut report = |inst, rule| violations.push(in_inst(inst, rule));
        if verifier.has_exceptions {
            exceptions::check(module, function, &mut report);
        }
        if verifier.has_special_values.get() {
            special_values::check(module, function, report);
        }
    }
    violations
}

impl BodyVerifier<'_> {
    /// Most instructions have one or two operands and no rule but that of their types, and take a short way.
    #[inline(always)]
    fn check(&mut self, block: Block, inst: Inst, is_last: bool, allows_phi: bool) -> Checked {
        let (module, function, op) = (self.module, self.function, self.function.op(inst));
        require(op.opcode.is_terminator() == is_last, "a block must have one terminator, at its end")?;
        match (op.opcode, function.raw_operands(inst)) {
            (Opcode::Load | Opcode::Alloca | Opcode::Br, &[only]) => {
                let (only, ty) = self.operand(block, inst, only)?;
                check_operation(module, op, &[only], &[ty])?;
                if op.aux & Op::SWIFTERROR != 0 {
                    self.has_special_values.set(true);
                }
            }
            (Opcode::Store | Opcode::ICmp | Opcode::Add, &[first, second]) => {
                let (first, second) = (self.operand(block, inst, first)?, self.operand(block, inst, second)?);
                check_operation(module, op, &[first.0, second.0], &[first.1, second.1])?;
            }
            (_, operands) => self.check_in_full(block, inst, operands, allows_phi)?,
        }
        let attachments = function.attachments(inst);
        let remembered = &mut self.unconstrained[attachments.0 as usize % UNCONSTRAINED];
        if attachments != Attachments::NONE && attachments != *remembered {
            metadata::check_attachments(module, function, inst)?;
            if let [(MdKind::TBAA, _)] = module.attachments(attachments) {
                *remembered = attachments;
            }
        }
        Ok(())
    }

    /// An operand of `user`, which is no phi, with its type.
    #[inline(always)]
    fn operand(&self, block: Block, user: Inst, operand: Value) -> Checked<(Value, Type)> {
        let (function, operand) = (self.function, self.function.resolve(operand));
        let Some(definition) = operand.as_inst() else { return Ok((operand, self.other_type(operand)?)) };
        let is_plain = match function.block_of(definition) {
            home if home == block => function.comes_before(definition, user),
            home => home == Function::ENTRY && function.opcode(definition) != Opcode::Invoke,
        };
        if !is_plain {
            self.check_dominance(definition, block)?;
        }
        Ok((operand, function.ty(definition)))
    }

    /// The type of an operand that is no instruction.
    #[inline(always)]
    fn other_type(&self, operand: Value) -> Checked<Type> {
        match operand.kind() {
            ValueKind::SmallInt(ty, _) => Ok(ty),
            ValueKind::Block(block) => require(self.exists(block), "a block is deleted").map(|()| Type::LABEL),
            ValueKind::Global(id) => {
                let global = self.module.global(id);
                if self.module.str(global.name).starts_with(b"llvm.") {
                    self.has_special_values.set(true);
                }
                Ok(Type::ptr(global.address_space))
            }
            _ => {
                if self.module.as_inline_asm(operand).is_some() {
                    self.has_special_values.set(true);
                }
                Ok(self.module.type_of(operand))
            }
        }
    }

    #[inline(never)]
    fn check_in_full(&mut self, block: Block, inst: Inst, stored: &[Value], allows_phi: bool) -> Checked {
        let (module, function, op) = (self.module, self.function, self.function.op(inst));
        if stored.len() > self.operands.len() {
            self.operands.resize(stored.len() + 8, Value::NONE);
            self.types.resize(stored.len() + 8, Type::VOID);
        }
        for (index, &operand) in stored.iter().enumerate() {
            (self.operands[index], self.types[index]) = match op.opcode {
                Opcode::Phi => {
                    let operand = function.resolve(operand);
                    (operand, operand.as_inst().map_or_else(|| self.other_type(operand), |inst| Ok(function.ty(inst)))?)
                }
                _ => self.operand(block, inst, operand)?,
            };
        }
        let (operands, types) = (&self.operands[..stored.len()], &self.types[..stored.len()]);
        check_operation(module, op, operands, types)?;
        match op.opcode {
            Opcode::Call | Opcode::Intrinsic | Opcode::Invoke | Opcode::CallBr => {
                self.has_exceptions |= op.opcode == Opcode::Invoke;
                if op.opcode.has_callee()
                    && op.call_info().is_some_and(|info| !module.call_info(info).bundles.is_empty())
                {
                    self.has_special_values.set(true);
                }
                calls::check(module, function, inst, operands, types)
            }
            Opcode::Ret => {
                let fits = if self.result.is_void() { types.is_empty() } else { types == [self.result] };
                require(fits, "the returned value must have the function's result type")
            }
            Opcode::Phi => require(allows_phi, "phis must come first in a block").and(self.check_phi(block, inst)),
            opcode if opcode.is_pad() => {
                self.has_exceptions = true;
                require(allows_phi, "only phis may come before a pad in its block")
            }
            Opcode::Resume | Opcode::CatchRet | Opcode::CleanupRet => {
                self.has_exceptions = true;
                Ok(())
            }
            opcode => require(opcode.class() != Class::Pseudo, "this is no instruction"),
        }
    }

    fn exists(&self, block: Block) -> bool {
        (block.0 as usize) < self.function.block_capacity() && self.function.has_block(block)
    }

    /// For a use at the start of `block`.
    #[inline(never)]
    fn check_dominance(&self, definition: Inst, block: Block) -> Checked {
        let function = self.function;
        let home = function.block_of(definition).some().ok_or("an operand is deleted or was never defined")?;
        let (cfg, tree) = self.dominance.get_or_init(|| {
            let cfg = Cfg::new(function);
            let tree = DomTree::new(&cfg);
            (cfg, tree)
        });
        if !cfg.is_reachable(block) {
            return Ok(());
        }
        let mut dominates = cfg.is_reachable(home) && tree.strictly_dominates(home, block);
        // An invoke has its result only on the edge to its normal successor.
        if dominates && function.opcode(definition) == Opcode::Invoke {
            let normal = function.successors(home).next().ok_or("an invoke has no successor")?;
            let mut entries = cfg.predecessors(normal).iter().filter(|&&from| !tree.dominates(normal, from));
            dominates = tree.dominates(normal, block) && entries.nth(1).is_none();
        }
        require(dominates, "an operand's definition does not dominate this use")
    }

    fn check_phi(&mut self, block: Block, phi: Inst) -> Checked {
        const MISMATCH: &str = "a phi needs exactly one entry for each edge into its block";
        let function = self.function;
        let predecessors = self.predecessors.get_or_init(|| {
            let edges = function.blocks().flat_map(|from| function.successors(from).map(move |to| (to.0, from)));
            Lists::group(function.block_capacity(), &edges.collect::<Vec<_>>())
        });
        let predecessors = predecessors.of(block.0 as usize);
        require(predecessors.len() == function.pairs(phi).len(), MISMATCH)?;
        self.edges.raw.resize(function.block_capacity(), (0, Value::NONE));
        for &from in predecessors {
            self.edges[from] = (self.edges[from].0 + 1, Value::NONE);
        }
        for (value, from) in function.pairs(phi) {
            let (unnamed, earlier) = self.edges[from];
            require(unnamed > 0, MISMATCH)?;
            require(earlier == Value::NONE || earlier == value, "a phi has different values for one predecessor")?;
            self.edges[from] = (unnamed - 1, value);
            match value.as_inst() {
                Some(definition) if function.block_of(definition) == from => {
                    let is_invoke = function.opcode(definition) == Opcode::Invoke;
                    let is_normal_edge = || function.successors(from).next() == Some(block);
                    require(!is_invoke || is_normal_edge(), "an invoke has no result on its unwind edge")?;
                }
                Some(definition) => self.check_dominance(definition, from)?,
                None => {}
            }
        }
        Ok(())
    }
}

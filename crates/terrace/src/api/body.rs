//! Reading and changing a function.

use super::{Block, Module, Owner, Type, Value, misuse};
use crate::{Result, ir};
use ir::{Opcode, Position};

/// A function while it is built or changed. Each method checks its arguments, and the whole is verified at the end.
///
/// New instructions go to the current position, at first the end of the entry block. One whose operands are constants
/// may be folded to a constant.
pub struct Body<'a> {
    pub(super) module: &'a mut Module,
    pub(super) function: ir::Function,
    pub(super) position: Position,
    owner: Owner,
}

impl Body<'_> {
    pub(super) fn change<T>(
        module: &mut Module,
        function: ir::Function,
        change: impl FnOnce(&mut Body) -> Result<T>,
    ) -> Result<T> {
        let mut body = Body { module, function, position: Position::End(ir::Function::ENTRY), owner: Owner::new() };
        let result = change(&mut body)?;
        ir::verify_function(&body.module.ir, &body.function)?;
        body.function.compact(&body.module.ir);
        body.module.ir.set_body(body.function.id, body.function);
        Ok(result)
    }

    pub(super) fn raw(&self, value: Value) -> Result<ir::Value> {
        if value.raw.is_constant() {
            return self.module.raw_constant(value);
        }
        self.owner.check(value.owner, "value belongs to another function, or to an earlier change of this one")?;
        let raw = self.function.resolve(value.raw);
        if raw.as_inst().is_none_or(|inst| self.function.has_inst(inst)) {
            Ok(raw)
        } else {
            misuse("this instruction is removed")
        }
    }

    pub(super) fn raw_inst(&self, value: Value) -> Result<ir::Inst> {
        let inst = self.raw(value)?.as_inst().filter(|&inst| self.function.opcode(inst) != Opcode::Arg);
        inst.map_or_else(|| misuse("this value is no instruction"), Ok)
    }

    pub(super) fn raw_block(&self, block: Block) -> Result<ir::Block> {
        let problem = "block belongs to another function, or to an earlier change of this one";
        self.owner.check(block.owner, problem).map(|()| block.raw)
    }

    pub(super) fn wrap(&self, raw: impl Into<ir::Value>) -> Value {
        let raw = raw.into();
        Value { raw, owner: if raw.is_constant() { self.module.owner } else { self.owner } }
    }

    fn wrap_block(&self, raw: ir::Block) -> Block {
        Block { raw, owner: self.owner }
    }

    /// For types, constants, and the addresses of globals.
    pub fn module(&self) -> &Module {
        self.module
    }

    /// Like [`Module::declare`].
    pub fn declare(&mut self, name: &str, signature: &super::Signature) -> Result<Value> {
        self.module.declare(name, signature)
    }

    /// Like [`Module::c_string`].
    pub fn c_string(&mut self, text: &str) -> Result<Value> {
        self.module.c_string(text)
    }

    pub fn name(&self) -> String {
        String::from_utf8_lossy(self.module.ir.global_name(self.function.id)).into_owned()
    }

    pub fn param(&self, index: usize) -> Result<Value> {
        let count = self.function.args().len();
        self.function
            .args()
            .nth(index)
            .map_or_else(|| misuse(format!("the function has {count} parameters")), |arg| Ok(self.wrap(arg)))
    }

    /// The entry comes first.
    pub fn blocks(&self) -> Vec<Block> {
        self.function.blocks().map(|block| self.wrap_block(block)).collect()
    }

    /// Those of all blocks, in order.
    pub fn instructions(&self) -> Vec<Value> {
        self.function.all_insts().map(|inst| self.wrap(inst)).collect()
    }

    pub fn instructions_of(&self, block: Block) -> Result<Vec<Value>> {
        Ok(self.function.insts(self.raw_block(block)?).map(|inst| self.wrap(inst)).collect())
    }

    pub fn successors(&self, block: Block) -> Result<Vec<Block>> {
        Ok(self.function.successors(self.raw_block(block)?).map(|block| self.wrap_block(block)).collect())
    }

    pub fn block_of(&self, inst: Value) -> Result<Block> {
        Ok(self.wrap_block(self.function.block_of(self.raw_inst(inst)?)))
    }

    pub fn opcode(&self, inst: Value) -> Result<Opcode> {
        Ok(self.function.opcode(self.raw_inst(inst)?))
    }

    /// All of an instruction but its operands: its flags, predicate, alignment or intrinsic.
    pub fn op(&self, inst: Value) -> Result<ir::Op> {
        Ok(self.function.op(self.raw_inst(inst)?))
    }

    /// The operands that are no blocks, in the order that [`Opcode`] gives.
    pub fn operands(&self, inst: Value) -> Result<Vec<Value>> {
        let operands = self.function.operands(self.raw_inst(inst)?).filter(|operand| operand.as_block().is_none());
        Ok(operands.map(|operand| self.wrap(operand)).collect())
    }

    pub fn type_of(&self, value: Value) -> Result<Type> {
        Ok(self.module.wrap_type(self.function.type_of(&self.module.ir, self.raw(value)?)))
    }

    /// How many operands are this instruction or parameter; 0 for a constant.
    pub fn use_count(&self, value: Value) -> Result<u32> {
        Ok(self.raw(value)?.as_inst().map_or(0, |inst| self.function.use_count(inst)))
    }

    /// The signed value of an integer constant, if it fits.
    pub fn as_int(&self, value: Value) -> Option<i64> {
        self.module.ir.as_i64(self.raw(value).ok()?)
    }

    /// Whether an instruction must stay even if nothing uses its result.
    pub fn has_effects(&self, inst: Value) -> Result<bool> {
        let inst = self.raw_inst(inst)?;
        Ok(self.function.opcode(inst).is_terminator() || !self.function.effects(&self.module.ir, inst).is_removable())
    }

    /// Adds an empty block. The position stays.
    pub fn add_block(&mut self) -> Block {
        let block = self.function.add_block();
        self.wrap_block(block)
    }

    pub fn current_block(&self) -> Block {
        self.wrap_block(match self.position {
            Position::Before(inst) => self.function.block_of(inst),
            Position::End(block) => block,
        })
    }

    pub fn move_to_end(&mut self, block: Block) -> Result<()> {
        self.raw_block(block).map(|block| self.position = Position::End(block))
    }

    pub fn move_before(&mut self, inst: Value) -> Result<()> {
        self.raw_inst(inst).map(|inst| self.position = Position::Before(inst))
    }

    /// Takes `inst` out of the way of the position, before it is removed.
    fn step_past(&mut self, inst: ir::Inst) {
        if self.position == Position::Before(inst) {
            self.position = self.function.after(inst);
        }
    }

    fn require_same_type(&self, old: ir::Value, new: ir::Value) -> Result<()> {
        let [old, new] = [old, new].map(|value| self.function.type_of(&self.module.ir, value));
        if old == new { Ok(()) } else { misuse(format!("a value of type {new} cannot replace one of type {old}")) }
    }

    /// Removes `inst`, and gives its uses to `value`. The handle `inst` then stands for `value`.
    pub fn replace(&mut self, inst: Value, value: Value) -> Result<()> {
        let (inst, value) = (self.raw_inst(inst)?, self.raw(value)?);
        self.require_same_type(inst.into(), value)?;
        if value == inst.into() || self.function.ty(inst).is_void() {
            return misuse("only an instruction with a result can be replaced, and only by another value");
        }
        self.step_past(inst);
        self.function.replace(inst, value);
        Ok(())
    }

    /// Removes an instruction whose result nothing uses. A terminator's edges leave the phis of its successors.
    pub fn remove(&mut self, inst: Value) -> Result<()> {
        let inst = self.raw_inst(inst)?;
        if self.function.use_count(inst) > 0 {
            return misuse("the instruction's result is still used");
        }
        let block = self.function.block_of(inst);
        if self.function.terminator(block) == inst {
            let successors: Vec<_> = self.function.successors(block).collect();
            successors.into_iter().for_each(|successor| self.function.remove_phi_edge(successor, block));
        }
        self.step_past(inst);
        self.function.delete(inst);
        Ok(())
    }

    /// `index` counts as in [`operands`](Self::operands).
    pub fn set_operand(&mut self, inst: Value, index: usize, value: Value) -> Result<()> {
        let (inst, value) = (self.raw_inst(inst)?, self.raw(value)?);
        let place =
            self.function.operands(inst).enumerate().filter(|operand| operand.1.as_block().is_none()).nth(index);
        let Some((index, old)) = place else { return misuse("the instruction has no such operand") };
        self.require_same_type(old, value).map(|()| self.function.set_operand(inst, index, value))
    }

    /// Gives an instruction these flags, such as `nsw` or `fast`, in the place of its own.
    pub fn set_flags(&mut self, inst: Value, mut flags: ir::Flags) -> Result<()> {
        let inst = self.raw_inst(inst)?;
        flags.set(ir::Flags::NUSW, flags.intersects(ir::Flags::INBOUNDS | ir::Flags::NUSW));
        match self.function.opcode(inst).allowed_flags().contains(flags) {
            true => self.function.set_flags(inst, flags),
            false => return misuse("a flag does not apply to this opcode"),
        }
        Ok(())
    }
}

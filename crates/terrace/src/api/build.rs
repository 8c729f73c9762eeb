//! A method for each kind of instruction.

use super::{Block, Body, Signature, Type, Value, misuse};
use crate::{Diagnostic, Result, ir};
use ir::{FloatPredicate, IntPredicate, Intrinsic, Op, Opcode, Operands, Position};

/// The type of an operation that is yet to be derived from its operands.
const DERIVED: ir::Type = ir::Type::LABEL;

impl Body<'_> {
    fn raws(&self, values: &[Value]) -> Result<Operands> {
        values.iter().map(|&value| self.raw(value)).collect()
    }

    fn raw_type_of(&self, value: ir::Value) -> ir::Type {
        self.function.type_of(&self.module.ir, value)
    }

    fn build(&mut self, op: Op, values: &[Value]) -> Result<Value> {
        self.build_raw(op, &self.raws(values)?)
    }

    fn build_raw(&mut self, mut op: Op, operands: &[ir::Value]) -> Result<Value> {
        let module = &self.module.ir;
        let types: Vec<_> = operands.iter().map(|&operand| self.raw_type_of(operand)).collect();
        let broken = |rule| Diagnostic::invalid(format!("{rule}; this `{}` takes {types:?}", op.opcode.keyword()));
        if op.ty == DERIVED {
            op.ty = ir::derive_type(module, op.opcode, operands, &types).map_err(broken)?;
        }
        ir::check_operation(module, op, operands, &types).map_err(broken)?;
        op.intrinsic()
            .map_or(Ok(()), |intrinsic| ir::check_intrinsic(module, intrinsic, op.ty, &types))
            .map_err(broken)?;
        let is_closed =
            |block| self.function.last_inst(block).is_some_and(|last| self.function.opcode(last).is_terminator());
        let loc = match self.position {
            Position::End(block) if is_closed(block) => return misuse("the block has its terminator already"),
            Position::Before(_) if op.opcode.is_terminator() => {
                return misuse("a terminator must come at a block's end");
            }
            Position::Before(inst) => self.function.loc(inst),
            Position::End(_) => ir::Loc::NONE,
        };
        let built =
            ir::Builder { module, function: &mut self.function, position: self.position, loc }.build(op, operands);
        Ok(self.wrap(built))
    }

    fn terminate(&mut self, opcode: Opcode, operands: &[ir::Value]) -> Result<()> {
        self.build_raw(Op::new(opcode, ir::Type::VOID), operands).map(drop)
    }

    /// An integer or float operation, such as [`Opcode::Add`] or [`Opcode::FMul`].
    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Result<Value> {
        if opcode.is_binary() {
            self.build(Op::new(opcode, DERIVED), &[left, right])
        } else {
            misuse("this is no binary opcode")
        }
    }

    /// A conversion, such as [`Opcode::ZExt`] or [`Opcode::SIToFP`].
    pub fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Result<Value> {
        if opcode.is_cast() {
            self.build(Op::new(opcode, self.module.raw_type(ty)?), &[value])
        } else {
            misuse("this is no cast")
        }
    }

    pub fn fneg(&mut self, value: Value) -> Result<Value> {
        self.build(Op::new(Opcode::FNeg, DERIVED), &[value])
    }

    pub fn freeze(&mut self, value: Value) -> Result<Value> {
        self.build(Op::new(Opcode::Freeze, DERIVED), &[value])
    }

    pub fn icmp(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Result<Value> {
        self.build(Op::new(Opcode::ICmp, DERIVED).with_aux(predicate as u8), &[left, right])
    }

    pub fn fcmp(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Result<Value> {
        self.build(Op::new(Opcode::FCmp, DERIVED).with_aux(predicate as u8), &[left, right])
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Result<Value> {
        self.build(Op::new(Opcode::Select, DERIVED), &[condition, then, otherwise])
    }

    fn aligned(&self, opcode: Opcode, result: ir::Type, in_memory: ir::Type) -> Op {
        Op::new(opcode, result).with_aux(self.module.ir.abi_align(in_memory).0)
    }

    /// A stack slot. It goes to the start of the entry block, where the optimizer can keep it in registers.
    pub fn alloca(&mut self, ty: Type) -> Result<Value> {
        let (ty, pointer) = (self.module.raw_type(ty)?, ir::Type::ptr(self.module.ir.layout.alloca_address_space));
        let op = self.aligned(Opcode::Alloca, pointer, ty).with_extra(ty.to_bits());
        let position = std::mem::replace(&mut self.position, self.function.start_of(ir::Function::ENTRY));
        let slot = self.build_raw(op, &[self.module.ir.int(ir::Type::I32, 1)]);
        self.position = position;
        slot
    }

    /// The address must be aligned as the type asks, as for [`store`](Self::store).
    pub fn load(&mut self, ty: Type, pointer: Value) -> Result<Value> {
        let ty = self.module.raw_type(ty)?;
        self.build(self.aligned(Opcode::Load, ty, ty), &[pointer])
    }

    pub fn store(&mut self, value: Value, pointer: Value) -> Result<()> {
        let op = self.aligned(Opcode::Store, ir::Type::VOID, self.raw_type_of(self.raw(value)?));
        self.build(op, &[value, pointer]).map(drop)
    }

    /// `getelementptr`: the first index steps over whole values of type `ty`, and the others select within one.
    pub fn gep(&mut self, ty: Type, base: Value, indices: &[Value]) -> Result<Value> {
        self.build(
            Op::new(Opcode::Gep, DERIVED).with_extra(self.module.raw_type(ty)?.to_bits()),
            &[&[base], indices].concat(),
        )
    }

    pub fn extract_value(&mut self, aggregate: Value, index: u32) -> Result<Value> {
        self.build(Op::new(Opcode::ExtractValue, DERIVED), &[aggregate, self.module.int(Type::I32, index.into())?])
    }

    pub fn insert_value(&mut self, aggregate: Value, member: Value, index: u32) -> Result<Value> {
        self.build(
            Op::new(Opcode::InsertValue, DERIVED),
            &[aggregate, member, self.module.int(Type::I32, index.into())?],
        )
    }

    pub fn extract_element(&mut self, vector: Value, index: Value) -> Result<Value> {
        self.build(Op::new(Opcode::ExtractElement, DERIVED), &[vector, index])
    }

    pub fn insert_element(&mut self, vector: Value, lane: Value, index: Value) -> Result<Value> {
        self.build(Op::new(Opcode::InsertElement, DERIVED), &[vector, lane, index])
    }

    /// `mask` is a constant vector of `i32`, which numbers the lanes through `left` and then `right`.
    pub fn shuffle(&mut self, left: Value, right: Value, mask: Value) -> Result<Value> {
        self.build(Op::new(Opcode::ShuffleVector, DERIVED), &[left, right, mask])
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, result: Type, args: &[Value]) -> Result<Value> {
        self.build(Op::new_intrinsic(intrinsic, self.module.raw_type(result)?), args)
    }

    /// Calls a function of the module.
    pub fn call(&mut self, function: Value, args: &[Value]) -> Result<Value> {
        let global = self.raw(function)?.as_global().map(|id| self.module.ir.global(id));
        let Some((global, info)) = global.and_then(|global| Some((global, global.as_function()?))) else {
            return misuse("this is no function; a pointer needs `call_indirect`");
        };
        self.call_as(global.value_type, info.call_conv, function, args)
    }

    /// Calls through a pointer, by the C convention.
    pub fn call_indirect(&mut self, signature: &Signature, pointer: Value, args: &[Value]) -> Result<Value> {
        self.call_as(self.module.raw_signature(signature)?, ir::CallConv::C, pointer, args)
    }

    fn call_as(
        &mut self,
        function_type: ir::Type,
        call_conv: ir::CallConv,
        callee: Value,
        args: &[Value],
    ) -> Result<Value> {
        let (module, operands) = (&self.module.ir, self.raws(&[&[callee], args].concat())?);
        let ir::FunctionType { result, params, variadic } = module.function_type(function_type);
        let types: Vec<_> = operands[1..].iter().map(|&arg| self.raw_type_of(arg)).collect();
        if !types.starts_with(params) || !variadic && types.len() > params.len() || types.contains(&ir::Type::VOID) {
            return misuse(format!("the callee takes {params:?}, but gets {types:?}"));
        }
        let info = ir::CallInfo { function_type, call_conv, attrs: ir::AttrListId::EMPTY, bundles: Box::default() };
        self.build_raw(Op::new(Opcode::Call, *result).with_extra(module.make_call_info(info).0), &operands)
    }

    /// A phi at the start of the current block. Give it a value for each edge with [`add_incoming`](Self::add_incoming).
    pub fn phi(&mut self, ty: Type) -> Result<Value> {
        let op = Op::new(Opcode::Phi, self.module.raw_type(ty)?);
        ir::check_operation(&self.module.ir, op, &[], &[]).map_err(Diagnostic::invalid)?;
        let phi = self.function.add(self.function.start_of(self.current_block().raw), op, &[]);
        Ok(self.wrap(phi))
    }

    pub fn add_incoming(&mut self, phi: Value, value: Value, from: Block) -> Result<()> {
        let (phi, value, from) = (self.raw_inst(phi)?, self.raw(value)?, self.raw_block(from)?);
        if self.function.opcode(phi) != Opcode::Phi || self.function.ty(phi) != self.raw_type_of(value) {
            return misuse("this is no phi of the value's type");
        }
        self.function.push_pair(phi, value, from);
        Ok(())
    }

    pub fn br(&mut self, target: Block) -> Result<()> {
        self.terminate(Opcode::Br, &[self.raw_block(target)?.into()])
    }

    pub fn cond_br(&mut self, condition: Value, then: Block, otherwise: Block) -> Result<()> {
        self.terminate(
            Opcode::CondBr,
            &[self.raw(condition)?, self.raw_block(then)?.into(), self.raw_block(otherwise)?.into()],
        )
    }

    pub fn switch(&mut self, value: Value, default: Block, cases: &[(Value, Block)]) -> Result<()> {
        let pair = |&(value, block): &(Value, Block)| Ok([self.raw(value)?, self.raw_block(block)?.into()]);
        let pairs = [(value, default)].iter().chain(cases).map(pair).collect::<Result<Vec<_>>>()?;
        self.terminate(Opcode::Switch, pairs.as_flattened())
    }

    pub fn ret(&mut self, value: Option<Value>) -> Result<()> {
        self.terminate(Opcode::Ret, &self.raws(value.as_slice())?)
    }

    pub fn unreachable(&mut self) -> Result<()> {
        self.terminate(Opcode::Unreachable, &[])
    }
}

//! The folding builder: adds instructions at a position, unless they fold to a value.

use crate::*;

pub struct Builder<'a> {
    pub module: &'a Module,
    pub function: &'a mut Function,
    pub position: Position,
    /// The source location that each new instruction gets.
    pub loc: Loc,
}

macro_rules! binary_methods {
    ($($method:ident $opcode:ident),*) => {$(
        #[inline]
        pub fn $method(&mut self, left: Value, right: Value) -> Value {
            self.binary(Opcode::$opcode, left, right)
        }
    )*};
}

impl<'a> Builder<'a> {
    /// Builds before `inst`, with its source location.
    pub fn before(module: &'a Module, function: &'a mut Function, inst: Inst) -> Self {
        Self { module, loc: function.loc(inst), function, position: Position::Before(inst) }
    }

    pub fn at(module: &'a Module, function: &'a mut Function, position: Position) -> Self {
        Self { module, function, position, loc: Loc::NONE }
    }

    /// Goes on before `inst`, with its source location.
    pub fn move_before(&mut self, inst: Inst) {
        (self.position, self.loc) = (Position::Before(inst), self.function.loc(inst));
    }

    /// The block that new instructions go to.
    pub fn block(&self) -> Block {
        match self.position {
            Position::Before(inst) => self.function.block_of(inst),
            Position::End(block) => block,
        }
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(self.module, value)
    }

    /// Adds an instruction exactly as given.
    #[inline]
    pub fn emit(&mut self, op: Op, operands: &[Value]) -> Inst {
        let inst = self.function.add(self.position, op, operands);
        self.function.set_loc(inst, self.loc);
        inst
    }

    #[inline]
    pub fn build(&mut self, op: Op, operands: &[Value]) -> Value {
        fold::instruction(self.module, op, operands).unwrap_or_else(|| self.emit(op, operands).into())
    }

    /// The integer `value` in the type of `like`.
    #[inline]
    pub fn int_like(&self, like: Value, value: i64) -> Value {
        self.module.int(self.type_of(like), value)
    }

    #[inline]
    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.binary_with(opcode, Flags::empty(), left, right)
    }

    /// A constant goes to the right where the operation allows it.
    pub fn binary_with(&mut self, opcode: Opcode, flags: Flags, left: Value, right: Value) -> Value {
        let operands = if opcode.is_commutative() && left.is_constant() { [right, left] } else { [left, right] };
        self.build(Op::new(opcode, self.type_of(left)).with_flags(flags), &operands)
    }

    /// A binary operation whose right operand is an integer constant.
    #[inline]
    pub fn binary_int(&mut self, opcode: Opcode, left: Value, right: i64) -> Value {
        self.binary(opcode, left, self.int_like(left, right))
    }

    binary_methods!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor, shl Shl, lshr LShr, ashr AShr);

    pub fn not(&mut self, value: Value) -> Value {
        self.binary_int(Opcode::Xor, value, -1)
    }

    pub fn neg(&mut self, value: Value) -> Value {
        self.sub(self.int_like(value, 0), value)
    }

    /// Gives `value` itself if it has the type already.
    pub fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.build(Op::new(opcode, ty), &[value]) }
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        self.cast(Opcode::BitCast, value, ty)
    }

    /// Truncates an integer, or widens it with `extension`, which is `ZExt` or `SExt`.
    pub fn resize(&mut self, extension: Opcode, value: Value, ty: Type) -> Value {
        self.cast(if self.type_of(value).width() > ty.width() { Opcode::Trunc } else { extension }, value, ty)
    }

    pub fn icmp(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        let ty = self.type_of(left).with_scalar(Type::I1);
        self.build(Op::new(Opcode::ICmp, ty).with_aux(predicate as u8), &[left, right])
    }

    pub fn icmp_int(&mut self, predicate: IntPredicate, left: Value, right: i64) -> Value {
        self.icmp(predicate, left, self.int_like(left, right))
    }

    pub fn fcmp(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        let ty = self.type_of(left).with_scalar(Type::I1);
        self.build(Op::new(Opcode::FCmp, ty).with_aux(predicate as u8), &[left, right])
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.build(Op::new(Opcode::Select, self.type_of(then)), &[condition, then, otherwise])
    }

    pub fn freeze(&mut self, value: Value) -> Value {
        self.build(Op::new(Opcode::Freeze, self.type_of(value)), &[value])
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Value {
        self.build(Op::new_intrinsic(intrinsic, ty), args)
    }

    /// `offset` is signed, and is brought to the pointer's index type.
    pub fn ptr_add(&mut self, flags: Flags, base: Value, offset: Value) -> Value {
        let base_type = self.type_of(base);
        let offset_type = self.type_of(offset).with_scalar(self.module.layout.index_int(base_type.scalar()));
        let offset = self.resize(Opcode::SExt, offset, offset_type);
        let ty = if base_type.is_vector() { base_type } else { offset_type.with_scalar(base_type) };
        if ty == base_type && self.module.is_zero(offset) {
            return base;
        }
        self.build(Op::new(Opcode::PtrAdd, ty).with_flags(flags), &[base, offset])
    }

    /// A pointer `offset` bytes further into the same object.
    pub fn offset(&mut self, base: Value, offset: u64) -> Value {
        let offset = self.module.int(self.module.layout.index_int(self.type_of(base).scalar()), offset as i64);
        self.ptr_add(Flags::INBOUNDS | Flags::NUSW, base, offset)
    }

    /// Adds a stack slot at the start of the entry block, wherever the builder is.
    pub fn stack_slot(&mut self, ty: Type, align: Align) -> Value {
        let op = Op::new(Opcode::Alloca, Type::ptr(self.module.layout.alloca_address_space));
        let position = self.function.start_of(Function::ENTRY);
        self.function
            .add(position, op.with_aux(align.0).with_extra(ty.to_bits()), &[self.module.int(Type::I32, 1)])
            .into()
    }

    pub fn load(&mut self, ty: Type, pointer: Value, align: Align) -> Value {
        self.emit(Op::new(Opcode::Load, ty).with_aux(align.0), &[pointer]).into()
    }

    pub fn store(&mut self, value: Value, pointer: Value, align: Align) -> Inst {
        self.emit(Op::new(Opcode::Store, Type::VOID).with_aux(align.0), &[value, pointer])
    }

    pub fn extract_value(&mut self, aggregate: Value, index: u32) -> Value {
        let ty = self.module.element_type(self.type_of(aggregate), index.into()).expect("an index into an aggregate");
        self.build(Op::new(Opcode::ExtractValue, ty), &[aggregate, self.module.int(Type::I32, index.into())])
    }

    pub fn insert_value(&mut self, aggregate: Value, value: Value, index: u32) -> Value {
        let op = Op::new(Opcode::InsertValue, self.type_of(aggregate));
        self.build(op, &[aggregate, value, self.module.int(Type::I32, index.into())])
    }

    pub fn extract_element(&mut self, vector: Value, lane: u32) -> Value {
        let op = Op::new(Opcode::ExtractElement, self.type_of(vector).scalar());
        self.build(op, &[vector, self.module.int(Type::I64, lane.into())])
    }

    pub fn insert_element(&mut self, vector: Value, value: Value, lane: u32) -> Value {
        let op = Op::new(Opcode::InsertElement, self.type_of(vector));
        self.build(op, &[vector, value, self.module.int(Type::I64, lane.into())])
    }

    /// Lanes are numbered through `left` and then `right`; `None` is a poison lane.
    pub fn shuffle(&mut self, left: Value, right: Value, lanes: impl IntoIterator<Item = Option<u32>>) -> Value {
        let module = self.module;
        let index = |lane: Option<u32>| {
            lane.map_or_else(|| module.poison(Type::I32), |lane| module.int(Type::I32, lane.into()))
        };
        let lanes: Operands = lanes.into_iter().map(index).collect();
        let mask_type = Type::vector(Type::I32, lanes.len() as u32);
        let op = Op::new(Opcode::ShuffleVector, mask_type.with_scalar(self.type_of(left).scalar()));
        self.build(op, &[left, right, module.aggregate(mask_type, &lanes)])
    }

    /// A vector of type `ty` with `lane` in each lane.
    pub fn splat(&mut self, ty: Type, lane: Value) -> Value {
        if lane.is_constant() || !ty.is_vector() {
            return self.module.splat(ty, lane);
        }
        let poison = self.module.poison(ty);
        let first = self.insert_element(poison, lane, 0);
        self.build(Op::new(Opcode::ShuffleVector, ty), &[first, poison, self.module.zero(ty.with_scalar(Type::I32))])
    }

    /// Calls `callee` by the C convention, with the function type that the arguments give.
    pub fn call(&mut self, callee: Value, result: Type, args: &[Value]) -> Inst {
        let info = CallInfo {
            function_type: self.function_type_for(result, args),
            call_conv: CallConv::C,
            attrs: AttrListId::EMPTY,
            bundles: Box::default(),
        };
        let operands: Operands = std::iter::once(callee).chain(args.iter().copied()).collect();
        self.emit(Op::new(Opcode::Call, result).with_extra(self.module.make_call_info(info).0), &operands)
    }

    /// Calls the library function `name`, and declares it if need be.
    pub fn call_library(&mut self, name: &str, result: Type, args: &[Value]) -> Inst {
        let callee = self.module.declare_function(name, self.function_type_for(result, args));
        self.call(callee.into(), result, args)
    }

    fn function_type_for(&self, result: Type, args: &[Value]) -> Type {
        let params: Vec<_> = args.iter().map(|&arg| self.type_of(arg)).collect();
        self.module.make_function_type(result, &params, false)
    }

    /// What an `atomicrmw` leaves in memory.
    pub fn read_modify_write_result(&mut self, operation: RmwOp, old: Value, operand: Value) -> Value {
        let b = self;
        let ty = b.type_of(old);
        let intrinsic = |b: &mut Builder, intrinsic| b.intrinsic(intrinsic, ty, &[old, operand]);
        match operation {
            RmwOp::Xchg => operand,
            RmwOp::Add => b.add(old, operand),
            RmwOp::Sub => b.sub(old, operand),
            RmwOp::And => b.and(old, operand),
            RmwOp::Or => b.or(old, operand),
            RmwOp::Xor => b.xor(old, operand),
            RmwOp::Nand => {
                let both = b.and(old, operand);
                b.not(both)
            }
            RmwOp::FAdd => b.binary(Opcode::FAdd, old, operand),
            RmwOp::FSub => b.binary(Opcode::FSub, old, operand),
            RmwOp::Max => intrinsic(b, Intrinsic::SMax),
            RmwOp::Min => intrinsic(b, Intrinsic::SMin),
            RmwOp::UMax => intrinsic(b, Intrinsic::UMax),
            RmwOp::UMin => intrinsic(b, Intrinsic::UMin),
            RmwOp::FMax => intrinsic(b, Intrinsic::MaxNum),
            RmwOp::FMin => intrinsic(b, Intrinsic::MinNum),
            RmwOp::FMaximum => intrinsic(b, Intrinsic::Maximum),
            RmwOp::FMinimum => intrinsic(b, Intrinsic::Minimum),
            RmwOp::USubSat => intrinsic(b, Intrinsic::USubSat),
            RmwOp::USubCond => {
                let (fits, difference) = (b.icmp(IntPredicate::Uge, old, operand), b.sub(old, operand));
                b.select(fits, difference, old)
            }
            RmwOp::UIncWrap => {
                let (wraps, next) = (b.icmp(IntPredicate::Uge, old, operand), b.binary_int(Opcode::Add, old, 1));
                b.select(wraps, b.int_like(old, 0), next)
            }
            RmwOp::UDecWrap => {
                // Zero wraps to the greatest value, so one test covers both ways of being out of range.
                let next = b.binary_int(Opcode::Add, old, -1);
                let wraps = b.icmp(IntPredicate::Uge, next, operand);
                b.select(wraps, operand, next)
            }
        }
    }

    /// Adds a phi at the builder's position, which must be among its block's phis.
    pub fn phi(&mut self, ty: Type, incoming: &[(Value, Block)]) -> Inst {
        let operands: Operands = incoming.iter().flat_map(|&(value, block)| [value, block.into()]).collect();
        self.emit(Op::new(Opcode::Phi, ty), &operands)
    }

    pub fn br(&mut self, target: Block) -> Inst {
        self.emit(Op::new(Opcode::Br, Type::VOID), &[target.into()])
    }

    pub fn cond_br(&mut self, condition: Value, then: Block, otherwise: Block) -> Inst {
        self.emit(Op::new(Opcode::CondBr, Type::VOID), &[condition, then.into(), otherwise.into()])
    }

    pub fn ret(&mut self, value: Option<Value>) -> Inst {
        self.emit(Op::new(Opcode::Ret, Type::VOID), value.as_slice())
    }

    pub fn unreachable(&mut self) -> Inst {
        self.emit(Op::new(Opcode::Unreachable, Type::VOID), &[])
    }
}

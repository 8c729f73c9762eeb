//! Shadow memory, and the shadows of values.

use terrace_ir::*;
use terrace_support::IdVec;

/// From an address to that of its shadow, as the run-time libraries lay out x86-64 Linux.
#[derive(Clone, Copy)]
pub struct Mapping {
    shift: i64,
    flipped: i64,
    offset: i64,
}

impl Mapping {
    /// A byte for eight, which says how many of them may be used.
    pub const GRANULES: Self = Self { shift: 3, flipped: 0, offset: 0x7FFF_8000 };
    /// A byte for each byte.
    pub const BYTES: Self = Self { shift: 0, flipped: 0x5000_0000_0000, offset: 0 };
    /// Four bytes for each aligned four.
    pub const ORIGINS: Self = Self { offset: 0x1000_0000_0000, ..Self::BYTES };

    /// For a pointer, an address, or a vector of either.
    pub fn apply(self, b: &mut Builder, pointer: Value) -> Value {
        let ty = b.type_of(pointer);
        let mut address = address_of(b, pointer);
        for (opcode, amount) in [(Opcode::LShr, self.shift), (Opcode::Xor, self.flipped), (Opcode::Add, self.offset)] {
            if amount != 0 {
                address = b.binary_int(opcode, address, amount);
            }
        }
        b.cast(Opcode::IntToPtr, address, ty.with_scalar(Type::PTR))
    }
}

pub fn address_of(b: &mut Builder, pointer: Value) -> Value {
    let ty = b.type_of(pointer);
    if !ty.scalar().is_ptr() {
        return pointer;
    }
    // A constant expression of it could not be shifted.
    b.emit(Op::new(Opcode::PtrToInt, ty.with_scalar(Type::I64)), &[pointer]).into()
}

pub fn fill(b: &mut Builder, target: Value, byte: Value, length: Value) {
    b.intrinsic(Intrinsic::Memset, Type::VOID, &[target, byte, length, Value::bool(false)]);
}

pub fn copy(b: &mut Builder, target: Value, source: Value, length: Value) {
    b.intrinsic(Intrinsic::Memmove, Type::VOID, &[target, source, length, Value::bool(false)]);
}

/// `ty`, with each part that is no struct or array replaced.
pub fn map_leaves(module: &Module, ty: Type, leaf: &impl Fn(Type) -> Type) -> Type {
    if ty.is_array() {
        let array = module.array_type(ty);
        module.make_array(map_leaves(module, array.element, leaf), array.count)
    } else if ty.is_struct() {
        let old = module.struct_type(ty);
        let fields = old.fields.iter().map(|&field| map_leaves(module, field, leaf)).collect();
        module.make_struct(StructType { fields, packed: old.packed, name: None, opaque: false })
    } else {
        leaf(ty)
    }
}

/// The union of two shadows of one type that is no struct or array.
pub fn union(b: &mut Builder, left: Value, right: Value) -> Value {
    match () {
        () if b.module.is_zero(left) || left == right => right,
        () if b.module.is_zero(right) => left,
        () => b.binary(Opcode::Or, left, right),
    }
}

/// The union, of type `ty`, of what `leaf` makes of each part of `shadow` that is no struct or array.
pub fn collapse(b: &mut Builder, shadow: Value, ty: Type, leaf: &impl Fn(&mut Builder, Value) -> Value) -> Value {
    let (own, none) = (b.type_of(shadow), b.module.zero(ty));
    if b.module.is_zero(shadow) {
        return none;
    }
    if !own.is_aggregate() {
        return leaf(b, shadow);
    }
    (0..b.module.element_count(own) as u32).fold(none, |all, index| {
        let part = b.extract_value(shadow, index);
        let part = collapse(b, part, ty, leaf);
        union(b, all, part)
    })
}

/// A value of type `ty` whose parts `leaf` makes from their types.
pub fn spread(b: &mut Builder, ty: Type, leaf: &impl Fn(&mut Builder, Type) -> Value) -> Value {
    if !ty.is_aggregate() {
        return leaf(b, ty);
    }
    (0..b.module.element_count(ty) as u32).fold(b.module.zero(ty), |whole, index| {
        let part = spread(b, b.module.element_type(ty, index.into()).expect("an element"), leaf);
        b.insert_value(whole, part, index)
    })
}

/// The same operation on other operands, without the promises of its flags. The first `operands` replace its own.
pub fn mirror(b: &mut Builder, inst: Inst, ty: Type, operands: &[Value]) -> Value {
    let all: Vec<Value> = operands.iter().copied().chain(b.function.operands(inst).skip(operands.len())).collect();
    let op = match b.function.intrinsic(inst) {
        Some(intrinsic) => Op::new_intrinsic(intrinsic, ty),
        None => b.function.op(inst).with_type(ty).with_flags(Flags::empty()),
    };
    b.build(op, &all)
}

/// A value beside each of a function's own.
pub struct Companions {
    values: IdVec<Inst, Value>,
    /// Each phi with its companion, which still has no operands.
    phis: Vec<(Inst, Inst)>,
}

impl Companions {
    pub fn new(function: &Function) -> Self {
        Self { values: (0..function.inst_capacity()).map(|_| Value::NONE).collect(), phis: Vec::new() }
    }

    pub fn get(&self, value: Value) -> Option<Value> {
        self.values.get(value.as_inst()?)?.some()
    }

    pub fn set(&mut self, inst: Inst, companion: Value) {
        self.values[inst] = companion;
    }

    pub fn add_phi(&mut self, function: &mut Function, phi: Inst, ty: Type) {
        let companion = function.add(Position::Before(phi), Op::new(Opcode::Phi, ty), &[]);
        self.set(phi, companion.into());
        self.phis.push((phi, companion));
    }

    pub fn take_phis(&mut self) -> Vec<(Inst, Inst)> {
        std::mem::take(&mut self.phis)
    }
}

/// Gives each companion of a phi its operands. `of` builds at the end of the block that a value comes from.
pub fn complete_phis<'a, T>(
    owner: &mut T,
    builder: impl for<'t> Fn(&'t mut T) -> &'t mut Builder<'a>,
    phis: Vec<(Inst, Inst)>,
    of: impl Fn(&mut T, Value) -> Value,
) {
    for (phi, companion) in phis {
        // Two edges from one block must bring the very same value.
        let mut brought = terrace_support::HashMap::default();
        for (value, block) in builder(owner).function.pairs(phi).collect::<Vec<_>>() {
            let b = builder(owner);
            b.move_before(b.function.terminator(block));
            let incoming = *brought.entry(block).or_insert_with(|| of(owner, value));
            builder(owner).function.push_pair(companion, incoming, block);
        }
    }
}

/// The function's instructions, each after those that it uses but for phis. Each `invoke` first gets a block of its
/// own to return to, where the shadow of its result can be fetched.
pub fn walking_order(function: &mut Function) -> Vec<Inst> {
    let ends: Vec<Inst> = function.blocks().map(|block| function.terminator(block)).collect();
    for invoke in ends
        .into_iter()
        .filter(|&end| function.opcode(end) == Opcode::Invoke && !function.ty(end).is_void())
        .collect::<Vec<_>>()
    {
        let block = function.block_of(invoke);
        let normal = function.successors(block).next().expect("an invoke has two successors");
        function.split_edge(block, normal);
    }
    function.reverse_postorder().into_iter().flat_map(|block| function.insts(block)).collect()
}

/// Goes on where the result of `inst` first exists.
pub fn move_after(b: &mut Builder, inst: Inst) {
    b.position = match b.function.opcode(inst) {
        Opcode::Invoke => {
            b.function.body_start(b.function.successors(b.function.block_of(inst)).next().expect("a successor"))
        }
        _ => b.function.after(inst),
    };
}

/// The name of the callee, if that is one of LLVM's intrinsics that has no opcode here, without `llvm.`.
pub fn named_intrinsic<'a>(b: &Builder<'a>, call: Inst) -> Option<&'a str> {
    str::from_utf8(b.module.global_name(b.function.direct_callee(call)?).strip_prefix(b"llvm.")?).ok()
}

pub fn is_inline_asm(b: &Builder, call: Inst) -> bool {
    b.module.as_inline_asm(b.function.operand(call, 0)).is_some()
}

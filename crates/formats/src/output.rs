//! What the writers need: the bodies, a declaration for each intrinsic that is called, and numbers for things.

use std::fmt::Write;
use std::hash::Hash;
use terrace_ir::*;
use terrace_support::{HashMap, IdVec, Result, SmallVec};

/// Numbers things in the order in which they are first met.
pub(crate) struct Numbering<T> {
    numbers: HashMap<T, u32>,
    pub members: Vec<T>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { numbers: HashMap::default(), members: Vec::new() }
    }
}

impl<T: Copy + Eq + Hash> Numbering<T> {
    pub fn number(&mut self, member: T) -> u32 {
        *self.numbers.entry(member).or_insert_with(|| {
            self.members.push(member);
            self.members.len() as u32 - 1
        })
    }

    #[inline]
    pub fn get(&self, member: T) -> Option<u32> {
        self.numbers.get(&member).copied()
    }

    #[inline]
    pub fn contains(&self, member: T) -> bool {
        self.numbers.contains_key(&member)
    }

    /// Forgets all but the first `count`.
    pub fn truncate(&mut self, count: usize) {
        self.members.drain(count..).for_each(|member| _ = self.numbers.remove(&member));
    }
}

/// Borrows every body from a module, and gives them back when it is dropped.
pub(crate) struct Bodies<'a> {
    module: &'a Module,
    bodies: IdVec<GlobalId, Option<Function>>,
}

impl<'a> Bodies<'a> {
    /// Also declares the intrinsics, so that [`Module::globals`] is complete afterwards. `visit` sees each body while
    /// that is still in the cache.
    pub fn take(module: &'a Module, callees: &mut Callees, mut visit: impl FnMut(&Function)) -> Result<Self> {
        let mut taken = Self { module, bodies: IdVec::new() };
        for id in module.defined_functions() {
            let function = taken.bodies.entry(id).insert(module.take_body(id)?);
            // In the order of ids, which needs no links.
            let ids = (0..function.inst_capacity() as u32).map(Inst);
            for inst in ids.filter(|&inst| function.opcode(inst) == Opcode::Intrinsic && function.has_inst(inst)) {
                callees.of(module, function, inst);
            }
            visit(function);
        }
        Ok(taken)
    }

    pub fn get(&self, id: GlobalId) -> Option<&Function> {
        self.bodies.get(id)?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Function> + use<'_> {
        self.module.globals().into_iter().filter_map(|id| self.get(id))
    }
}

impl Drop for Bodies<'_> {
    fn drop(&mut self) {
        self.bodies.raw.drain(..).flatten().for_each(|function| self.module.set_body(function.id, function));
    }
}

/// The block that `blockaddress` names by `tag`, unless it has been deleted.
pub(crate) fn addressed_block(function: &Function, tag: u32) -> Option<Block> {
    function.addressed_blocks.iter().find(|entry| entry.0 == tag).and_then(|entry| entry.1.some())
}

/// Nothing can jump to a deleted block, so any address but null will do for it.
pub(crate) fn deleted_block_address(module: &Module, ty: Type) -> Value {
    module.expr(Op::new(Opcode::IntToPtr, ty), &[module.int(Type::I32, 1)])
}

/// A call as the files have it, with a callee even if it is an intrinsic.
pub(crate) struct WrittenCall<'a> {
    pub callee: Value,
    pub function_type: Type,
    pub call_conv: CallConv,
    pub attrs: AttrListId,
    pub tail: TailKind,
    pub args: Operands,
    pub bundles: Vec<(Str, &'a [Value])>,
    pub targets: &'a [Value],
}

/// An intrinsic with its result and argument types.
type Signature = (Intrinsic, SmallVec<[Type; 6]>);

/// The declaration and the function type of each intrinsic.
#[derive(Default)]
pub(crate) struct Callees(HashMap<Signature, (Value, Type)>);

impl Callees {
    /// The operands of bundles are as stored, and may have been replaced.
    pub fn call<'a>(&mut self, module: &Module, function: &'a Function, call: Inst) -> WrittenCall<'a> {
        let op = function.op(call);
        let info = op.call_info().map(|info| module.call_info(info));
        let (callee, function_type) = match info.filter(|_| op.opcode.has_callee()) {
            Some(info) => (function.operand(call, 0), info.function_type),
            None => self.of(module, function, call),
        };
        let mut rest = &function.raw_operands(call)[function.call_arg_range(module, call).end..];
        let mut take = |&(tag, count): &(Str, u32)| (tag, rest.split_off(..count as usize).unwrap_or_default());
        WrittenCall {
            callee,
            function_type,
            call_conv: info.map_or(CallConv::C, |info| info.call_conv),
            attrs: function.call_attrs(module, call),
            tail: if op.flags.contains(Flags::TAIL) { TailKind::Tail } else { op.tail_kind() },
            args: function.call_args(module, call).collect(),
            bundles: info.map_or(Vec::new(), |info| info.bundles.iter().map(&mut take).collect()),
            targets: rest,
        }
    }

    fn of(&mut self, module: &Module, function: &Function, call: Inst) -> (Value, Type) {
        let intrinsic = function.intrinsic(call).expect("a call without a callee is an intrinsic");
        let args = function.call_args(module, call).map(|arg| function.type_of(module, arg));
        let types = [function.ty(call)].into_iter().chain(args).collect();
        *self.0.entry((intrinsic, types)).or_insert_with_key(|(_, types)| {
            let mut name = intrinsic_name(module, intrinsic, types[0], &types[1..]);
            let function_type = module.make_function_type(types[0], &types[1..], false);
            // A declaration with the wrong suffixes may hold the name. Readers go by types, and accept any suffix.
            while module.find_global(name.as_bytes()).is_some_and(|id| module.global(id).value_type != function_type) {
                name.push('0');
            }
            (module.declare_function(&name, function_type).into(), function_type)
        })
    }
}

/// The full name of an intrinsic with this signature, which must be one that it can have.
pub(crate) fn intrinsic_name(module: &Module, intrinsic: Intrinsic, result: Type, params: &[Type]) -> String {
    let mut name = format!("llvm.{}", intrinsic.keyword());
    for overload in intrinsic.overloads().bytes() {
        let ty = match overload {
            b'r' => result,
            b's' => module.struct_type(result).fields[1],
            digit => params[usize::from(digit - b'0')],
        };
        name.push('.');
        mangle(module, ty, &mut name);
    }
    name
}

/// Appends the suffix that `ty` gives to the name of an overloaded intrinsic.
fn mangle(module: &Module, ty: Type, name: &mut String) {
    _ = match ty {
        _ if ty.is_vector() => {
            let written = write!(name, "{}v{}", if ty.is_scalable() { "nx" } else { "" }, ty.lanes());
            written.map(|()| mangle(module, ty.scalar(), name))
        }
        _ if ty.is_array() => {
            let ArrayType { element, count } = module.array_type(ty);
            write!(name, "a{count}").map(|()| mangle(module, element, name))
        }
        _ if ty.is_struct() => match module.struct_type(ty) {
            &StructType { name: Some(own), .. } => write!(name, "s_{}s", String::from_utf8_lossy(module.str(own))),
            StructType { fields, .. } => {
                name.push_str("sl_");
                fields.iter().for_each(|&field| mangle(module, field, name));
                name.write_str("s")
            }
        },
        Type::BFLOAT => name.write_str("bf16"),
        Type::PPC_FP128 => name.write_str("ppcf128"),
        _ if ty.is_float() => write!(name, "f{}", ty.width()),
        _ if ty.is_ptr() => write!(name, "p{}", ty.address_space()),
        _ => write!(name, "{ty}"),
    };
}

/// A record's values, and apart from them its address, which only `#dbg_assign` has.
pub(crate) fn recorded_values(record: &DebugRecord) -> (&[Value], &[Value]) {
    let addresses = usize::from(matches!(record.kind, RecordKind::Assign { .. }));
    record.values.split_at(record.values.len().saturating_sub(addresses))
}

/// What a debug record's value has become. Records count as no use, so it may have been deleted.
pub(crate) fn recorded_value(module: &Module, function: &Function, value: Value) -> Value {
    let value = function.resolve(value);
    value.as_inst().filter(|&inst| !function.has_inst(inst)).map_or(value, |inst| module.poison(function.ty(inst)))
}

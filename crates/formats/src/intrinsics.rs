//! How both readers turn calls of intrinsics into instructions and debug records, and bring older ones up to date.

use terrace_ir::*;
use terrace_support::IdVec;

/// The kind that follows `#dbg_` or `@llvm.dbg.`.
pub(crate) fn record_kind(name: &[u8]) -> Option<RecordKind> {
    Some(match name {
        b"value" => RecordKind::Value,
        b"declare" => RecordKind::Declare,
        b"declare_value" => RecordKind::DeclareValue,
        b"assign" => RecordKind::Assign { id: Md::NONE, address_expression: Md::NONE },
        b"label" => RecordKind::Label,
        _ => return None,
    })
}

/// The calls that stood for debug records before LLVM 19, and that it can still write.
pub(crate) fn debug_intrinsic(name: &[u8]) -> Option<RecordKind> {
    name.strip_prefix(b"llvm.dbg.").and_then(record_kind)
}

#[derive(Clone, Copy)]
struct KnownIntrinsic {
    intrinsic: Intrinsic,
    /// The type that the file declares.
    function_type: Type,
    /// Which argument LLVM 22 no longer has, if the declaration is older.
    obsolete_argument: Option<usize>,
}

/// The declarations whose calls become [`Opcode::Intrinsic`].
#[derive(Default)]
pub(crate) struct Intrinsics(IdVec<GlobalId, Option<KnownIntrinsic>>);

impl Intrinsics {
    /// Notes `id` if it declares an intrinsic, and brings an older signature up to date.
    pub fn declare(&mut self, module: &mut Module, id: GlobalId) {
        if module.global(id).as_function().is_some_and(|info| !info.defined)
            && debug_intrinsic(module.global_name(id)).is_some()
        {
            // Its calls become records.
            module.global_mut(id).removed = true;
        }
        let global = module.global(id);
        let Some(intrinsic) = global.as_function().and_then(|_| Intrinsic::from_name(module.str(global.name))) else {
            return;
        };
        let function_type = global.value_type;
        let FunctionType { result, params, variadic } = module.function_type(function_type);
        let obsolete_argument = match intrinsic {
            _ if *variadic => return,
            _ if params.len() != intrinsic.arity() + 1 => None,
            Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd => Some(0),
            Intrinsic::MaskedLoad | Intrinsic::MaskedGather => Some(1),
            Intrinsic::MaskedStore | Intrinsic::MaskedScatter => Some(2),
            _ => None,
        };
        if let Some(index) = obsolete_argument {
            let upgraded =
                module.make_function_type(*result, &[&params[..index], &params[index + 1..]].concat(), false);
            let global = module.global_mut(id);
            (global.value_type, global.attrs) = (upgraded, AttrListId::EMPTY);
        }
        *self.0.entry(id) = Some(KnownIntrinsic { intrinsic, function_type, obsolete_argument });
    }

    /// Moves each declaration that has a new signature to the end of the module, as LLVM does. Returns their old ids.
    pub fn move_upgraded(&self, module: &mut Module) -> Vec<GlobalId> {
        let is_upgraded = |&id: &GlobalId| self.0[id].is_some_and(|known| known.obsolete_argument.is_some());
        let ids: Vec<_> = self.0.ids().filter(is_upgraded).collect();
        for &id in &ids {
            let copy = module.global(id).clone();
            module.global_mut(id).removed = true;
            module.add_global(copy);
        }
        ids
    }

    /// Completes `op`, a call, invoke or `callbr`. It takes the callee out of `operands` if that is an intrinsic.
    #[inline]
    pub fn call(
        &self,
        module: &Module,
        function: &Function,
        op: Op,
        mut info: CallInfo,
        operands: &mut Vec<Value>,
    ) -> Op {
        let known = operands[0].as_global().and_then(|callee| self.0.get_or_default(callee));
        let is_plain = op.opcode == Opcode::Call && op.tail_kind() <= TailKind::Tail;
        let Some(known) = known.filter(|known| is_plain && known.function_type == info.function_type) else {
            return op.with_extra(module.make_call_info(info).0);
        };
        let callee = operands.remove(0);
        if let Some(index) = known.obsolete_argument.filter(|&index| index < operands.len()) {
            info.function_type = callee.as_global().map_or(info.function_type, |id| module.global(id).value_type);
            info.attrs = upgrade_arguments(module, function, index, operands);
        }
        let tail = if op.tail_kind() == TailKind::Tail { Flags::TAIL } else { Flags::empty() };
        let op = Op::new_intrinsic(known.intrinsic, op.ty).with_flags(op.flags | tail);
        let is_bare = info.attrs == AttrListId::EMPTY && info.bundles.is_empty() && info.call_conv == CallConv::C;
        if is_bare { op } else { op.with_extra(module.make_call_info(info).0) }
    }
}

/// Drops a lifetime marker's size, or turns a masked access's alignment into an attribute of the pointer before it.
#[cold]
fn upgrade_arguments(module: &Module, function: &Function, index: usize, args: &mut Vec<Value>) -> AttrListId {
    let obsolete = args.remove(index);
    if index > 0 {
        let align = Attribute::Int(Attr::Alignment, Align::of(module.as_u64(obsolete).unwrap_or(1).max(1)).bytes());
        return module.edit_attrs(AttrListId::EMPTY, AttrPlace::Param(index - 1), |set| set.push(align));
    }
    // A marker on poison does nothing, which is the safe meaning for one that is not on a whole stack slot.
    if let Some(pointer) = args.first_mut().filter(|pointer| function.defined_by(**pointer, Opcode::Alloca).is_none()) {
        *pointer = module.poison(function.type_of(module, *pointer));
    }
    AttrListId::EMPTY
}

#[cfg(test)]
mod tests {
    #[test]
    fn older_lifetime_markers_lose_their_size() {
        let older = "declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)
            define void @f(ptr %other) {
              %slot = alloca i32
              call void @llvm.lifetime.end.p0(i64 4, ptr %slot)
              call void @llvm.lifetime.end.p0(i64 4, ptr %other)
              ret void
            }";
        let module = crate::read(older.into(), Default::default()).unwrap();
        let text = String::from_utf8(crate::print_module(&module).unwrap()).unwrap();
        for marker in ["end.p0(ptr)", "end.p0(ptr %slot)", "end.p0(ptr poison)"] {
            assert!(text.contains(marker), "{text}");
        }
    }
}

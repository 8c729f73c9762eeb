//! Finds legal code that is surely a mistake: whenever it runs, it has undefined behavior or gives poison.

use crate::{known_bits, object_size, split_pointer, strip_offsets};
use terrace_ir::*;

/// How far before a load the store that it reads is looked for.
const STORE_DISTANCE: usize = 24;
const MAX_STEPS: usize = 8;

/// The mistakes in the reachable blocks of a valid function, in the order of its instructions.
pub fn lint(module: &Module, function: &Function) -> Vec<(Inst, String)> {
    let (linter, cfg) = (Linter { module, function }, Cfg::new(function));
    let insts = function.blocks().filter(|&block| cfg.is_reachable(block)).flat_map(|block| function.insts(block));
    insts.filter_map(|inst| Some((inst, linter.check(inst).err()?))).collect()
}

type Verdict = Result<(), String>;

fn refuse(is_wrong: bool, mistake: impl FnOnce() -> String) -> Verdict {
    if is_wrong { Err(mistake()) } else { Ok(()) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Write,
}

struct Linter<'a> {
    module: &'a Module,
    function: &'a Function,
}

impl Linter<'_> {
    fn check(&self, inst: Inst) -> Verdict {
        use Opcode::*;
        let (module, function, op) = (self.module, self.function, self.function.op(inst));
        let operand = |index| self.known(function.operand(inst, index));
        let size_of = |index| module.store_size(function.type_of(module, function.operand(inst, index)));
        match op.opcode {
            // A volatile access may be meant for a device, or to crash.
            _ if op.flags.contains(Flags::VOLATILE) => Ok(()),
            Load => self.check_access(Access::Read, operand(0), module.store_size(op.ty), op.align()),
            Store => self.check_access(Access::Write, operand(1), size_of(0), op.align()),
            CmpXchg | AtomicRmw => self.check_access(Access::Write, operand(0), size_of(1), op.align()),
            UDiv | SDiv | URem | SRem => {
                let is_zero = |lane| module.is_zero(lane) || module.is_undef_or_poison(lane);
                let bits = op.ty.is_int().then(|| known_bits(module, function, operand(1)));
                let has_no_bits = bits.is_some_and(|bits| op.ty.width() <= 64 && bits.zero == low_mask(op.ty.width()));
                refuse(has_no_bits || self.any_lane(operand(1), is_zero), || "division by zero".into())?;
                let is_least = |bits: terrace_support::WideInt| bits.trailing_zeros() + 1 == op.ty.width();
                let overflows = module.is_all_ones(operand(1)) && module.as_wide(operand(0)).is_some_and(is_least);
                refuse(overflows && matches!(op.opcode, SDiv | SRem), || "the least integer is divided by -1".into())
            }
            Shl | LShr | AShr => {
                let is_too_far = |lane| module.as_u64(lane).is_some_and(|count| count >= op.ty.width().into());
                refuse(self.any_lane(operand(1), is_too_far), || format!("a shift by {} bits or more", op.ty.width()))
            }
            ExtractElement | InsertElement => {
                let (vector, index) = (function.type_of(module, operand(0)), operand(function.operand_count(inst) - 1));
                let is_past = module.as_u64(index).is_some_and(|index| index >= vector.lanes().into());
                refuse(is_past && !vector.is_scalable(), || format!("a lane past the {} of the vector", vector.lanes()))
            }
            CondBr | Switch => {
                refuse(module.is_undef_or_poison(operand(0)), || "a branch on an undefined value".into())
            }
            Ret => {
                let never_returns = function.attrs(module, AttrPlace::Function).has(Attr::NoReturn);
                refuse(never_returns, || "a return from a `noreturn` function".into())?;
                let is_local = function.operand_count(inst) == 1 && self.is_on_stack(operand(0));
                refuse(is_local, || "the address of a stack slot is returned".into())
            }
            Call | Invoke => self.check_call(inst, operand(0)),
            Intrinsic => self.check_intrinsic(inst),
            _ => Ok(()),
        }
    }

    /// Looks through a load of what was stored just before, which is how unoptimized code holds its variables.
    fn known(&self, mut value: Value) -> Value {
        let function = self.function;
        for _ in 0..MAX_STEPS {
            let Some(load) =
                function.defined_by(value, Opcode::Load).filter(|&load| function.op(load).is_simple_access())
            else {
                break;
            };
            let (slot, is_slot) =
                (function.operand(load, 0), |pointer| function.defined_by(pointer, Opcode::Alloca).is_some());
            let may_change_it = |&inst: &Inst| match function.opcode(inst) {
                Opcode::Store => [function.operand(inst, 1)].iter().any(|&other| other == slot || !is_slot(other)),
                opcode => opcode != Opcode::Load && !function.effects(self.module, inst).is_removable(),
            };
            let earlier = std::iter::successors(function.previous_inst(load), |&inst| function.previous_inst(inst));
            let stored = earlier.take(STORE_DISTANCE).find(may_change_it).filter(|&inst| {
                function.opcode(inst) == Opcode::Store && function.operand(inst, 1) == slot && is_slot(slot)
            });
            match stored.map(|store| function.operand(store, 0)) {
                Some(stored) if function.type_of(self.module, stored) == function.ty(load) => value = stored,
                _ => break,
            }
        }
        value
    }

    fn any_lane(&self, value: Value, holds: impl Fn(Value) -> bool) -> bool {
        holds(value) || self.module.as_expr(value).is_none() && self.module.constant_operands(value).any(holds)
    }

    fn split(&self, mut pointer: Value) -> (Value, i64) {
        let mut total = 0i64;
        for _ in 0..MAX_STEPS {
            let (base, offset) = split_pointer(self.module, self.function, pointer);
            (pointer, total) = (self.known(base), total.wrapping_add(offset));
        }
        (pointer, total)
    }

    fn is_on_stack(&self, pointer: Value) -> bool {
        let base = strip_offsets(self.module, self.function, self.split(pointer).0);
        self.function.defined_by(base, Opcode::Alloca).is_some()
    }

    fn check_access(&self, access: Access, pointer: Value, size: u64, align: Align) -> Verdict {
        const NULL_PAGE: std::ops::Range<i64> = 0..4096;
        let (module, function, (base, offset)) = (self.module, self.function, self.split(pointer));
        let what = if access == Access::Read { "a read" } else { "a write" };
        if size == 0 {
            return Ok(());
        }
        let has_null = function.type_of(module, base) != Type::PTR
            || function.attrs(module, AttrPlace::Function).has(Attr::NullPointerIsValid);
        refuse(module.is_zero(base) && NULL_PAGE.contains(&offset) && !has_null, || {
            format!("{what} through a null pointer")
        })?;
        refuse(module.is_undef_or_poison(base), || format!("{what} through an undefined pointer"))?;
        if let Some(id) = strip_offsets(module, function, base).as_global().filter(|_| access == Access::Write) {
            let global = module.global(id);
            let is_fixed =
                global.as_function().is_some() || global.as_variable().is_some_and(|variable| variable.constant);
            refuse(is_fixed, || format!("a write to the constant `@{}`", module.shown_name(id)))?;
        }
        if let Some(extent) = object_size(module, function, base) {
            let is_outside = offset < 0 || (offset as u64).saturating_add(size) > extent;
            refuse(is_outside, || format!("{what} of {size} bytes at offset {offset} of an object of {extent} bytes"))?;
        }
        let (base_align, offset) =
            match (base.as_global(), function.defined_by(base, Opcode::Alloca), module.as_expr(base)) {
                (Some(id), ..) => (module.global(id).align.filter(|_| !module.global(id).is_declaration()), offset),
                (_, Some(slot), _) => (Some(function.op(slot).align()), offset),
                (.., Some(cast))
                    if let (Opcode::IntToPtr, Some(address)) = (cast.op.opcode, module.as_i64(cast.operands[0])) =>
                {
                    (Some(Align::MAX), offset.wrapping_add(address))
                }
                _ => (None, offset),
            };
        let actual = base_align.map_or(Align::MAX, |base| base.at_offset(offset as u64));
        refuse(actual < align, || {
            format!("{what} with alignment {} at an address aligned to {}", align.bytes(), actual.bytes())
        })
    }

    fn check_call(&self, call: Inst, callee: Value) -> Verdict {
        let (module, function, op) = (self.module, self.function, self.function.op(call));
        refuse(module.is_zero(callee) || module.is_undef_or_poison(callee), || {
            "a call of a null or undefined pointer".into()
        })?;
        let args: Operands = function.call_args(module, call).collect();
        if op.tail_kind() == TailKind::Tail {
            let is_copied = |index| function.call_has_attr(module, call, AttrPlace::Param(index), Attr::ByVal);
            let lends_slot = args.iter().enumerate().any(|(index, &arg)| self.is_on_stack(arg) && !is_copied(index));
            refuse(lends_slot, || "a `tail` call gets the address of a stack slot".into())?;
        }
        let Some((id, info)) = callee.as_global().zip(op.call_info()) else { return Ok(()) };
        let (global, info, name) = (module.global(id), module.call_info(info), module.shown_name(id));
        refuse(global.as_variable().is_some(), || format!("a call of the variable `@{name}`"))?;
        let Some(target) = global.as_function() else { return Ok(()) };
        refuse(target.call_conv != info.call_conv, || {
            format!("`@{name}` is called with another calling convention than its own")
        })?;
        let FunctionType { result, params, variadic } = module.function_type(global.value_type);
        // C declares a function without a prototype in this way, and its true type is unknown.
        if *variadic && params.is_empty() && !target.defined {
            return Ok(());
        }
        let is_counted = args.len() == params.len() || *variadic && args.len() > params.len();
        refuse(!is_counted, || format!("`@{name}` takes {} arguments, but gets {}", params.len(), args.len()))?;
        refuse(*result != op.ty, || format!("`@{name}` returns {result}, but is called for {}", op.ty))?;
        for (index, (&arg, &param)) in args.iter().zip(params).enumerate() {
            let (given, number) = (function.type_of(module, arg), index + 1);
            let is_wrong = given != param && param != Type::METADATA;
            refuse(is_wrong, || format!("argument {number} of `@{name}` is {given}, but should be {param}"))?;
            let has = |attr| function.call_has_attr(module, call, AttrPlace::Param(index), attr);
            let arg = self.known(arg);
            let is_null = module.is_zero(arg) && has(Attr::NonNull) && has(Attr::NoUndef);
            refuse(is_null, || format!("argument {number} of `@{name}` is null, but is `nonnull`"))?;
        }
        match (module.global_name(id), &args[..]) {
            (name @ (b"memcpy" | b"memmove"), &[to, from, size])
                if !target.defined && params[..2] == [Type::PTR; 2] =>
            {
                self.check_copy(call, [to, from, size], name == b"memmove")
            }
            (b"free", &[block]) if !target.defined => {
                let is_static = self.is_on_stack(block) || self.split(block).0.as_global().is_some();
                refuse(is_static, || "`free` of what is not on the heap".into())
            }
            _ => Ok(()),
        }
    }

    fn check_intrinsic(&self, call: Inst) -> Verdict {
        let function = self.function;
        match function.intrinsic(call).map(|intrinsic| (intrinsic, intrinsic.kind())) {
            Some((intrinsic, IntrinsicKind::Copy)) => {
                self.check_copy(call, function.operand_array(call), intrinsic == Intrinsic::Memmove)
            }
            Some((_, IntrinsicKind::Fill)) => {
                self.check_range(call, 0, function.operand(call, 0), function.operand(call, 2))
            }
            _ => Ok(()),
        }
    }

    /// The first argument is written, and the second read.
    fn check_range(&self, call: Inst, index: usize, pointer: Value, size: Value) -> Verdict {
        let own = self.module.attrs(self.function.call_attrs(self.module, call), AttrPlace::Param(index));
        let size = self.module.as_u64(self.known(size)).unwrap_or(0);
        self.check_access([Access::Write, Access::Read][index], pointer, size, own.align().unwrap_or(Align::ONE))
    }

    fn check_copy(&self, call: Inst, [to, from, size]: [Value; 3], may_overlap: bool) -> Verdict {
        self.check_range(call, 0, to, size)?;
        self.check_range(call, 1, from, size)?;
        let ((to, to_offset), (from, from_offset)) = (self.split(to), self.split(from));
        let (size, distance) = (self.module.as_u64(self.known(size)).unwrap_or(0), to_offset.abs_diff(from_offset));
        let overlaps = to == from && (1..size).contains(&distance) && !may_overlap;
        refuse(overlaps, || format!("`memcpy` of {size} bytes between ranges that overlap, {distance} bytes apart"))
    }
}

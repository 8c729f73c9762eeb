//! The rules for calls of intrinsics that Terrace knows only by name.

use super::typing::is_valid_cast;
use super::{Checked, intrinsics, require, signatures};
use crate::*;

/// A call whose arguments fit its callee's type.
pub(super) struct NamedCall<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub inst: Inst,
    pub args: &'a [Value],
    pub types: &'a [Type],
}

/// The name of the intrinsic that `value` is the result of, without `llvm.` and its type suffixes.
pub(super) fn called_stem<'a>(module: &'a Module, function: &Function, value: Value) -> Option<&'a [u8]> {
    module.global_name(function.direct_callee(value.as_inst()?)?).strip_prefix(b"llvm.").map(signatures::intrinsic_stem)
}

/// The operands of each bundle of a call, with its tag.
pub(super) fn bundles<'a>(
    module: &'a Module,
    function: &'a Function,
    call: Inst,
) -> impl Iterator<Item = (&'a [u8], Operands)> {
    let tags = function.op(call).call_info().map_or(&[][..], |info| &module.call_info(info).bundles);
    let mut rest =
        function.operands(call).skip(if tags.is_empty() { 0 } else { function.call_arg_range(module, call).end });
    tags.iter().map(move |&(tag, count)| (module.str(tag), rest.by_ref().take(count as usize).collect()))
}

impl NamedCall<'_> {
    pub fn check(&self, callee: &Global) -> Checked {
        let (module, name) = (self.module, self.module.str(callee.name));
        let signature = module.function_type(callee.value_type);
        let stem = signatures::intrinsic_stem(&name[b"llvm.".len()..]);
        // A generic intrinsic is called by name only in unusual ways, such as by `invoke`.
        if let Some(intrinsic) = Intrinsic::from_keyword(stem) {
            require(!signature.variadic, "the intrinsic is not variadic")?;
            intrinsics::check_intrinsic(module, intrinsic, signature.result, self.types)?;
            intrinsics::check_arguments(module, self.function, intrinsic, self.args)?;
        }
        for (index, (&arg, &ty)) in self.args.iter().zip(self.types).enumerate() {
            require(ty != Type::X86_AMX || !arg.is_constant(), "a tile cannot be a constant")?;
            let declared = module.attrs(callee.attrs, AttrPlace::Param(index));
            if declared.has(Attr::ImmArg) {
                require(module.as_bits(arg).is_some(), "an `immarg` argument must be a constant number")?;
                if let Some(&Attribute::Range(low, high)) = declared.get(Attr::Range)
                    && let [Some(arg), Some(low), Some(high)] = [arg, low, high].map(|value| module.as_wide(value))
                {
                    let is_within = (&arg - &low).unsigned_cmp(&(&high - &low)).is_lt();
                    require(is_within, "an `immarg` argument is out of its range")?;
                }
            }
        }

        // These are by far the commonest, and have no further rules.
        if (stem.starts_with(b"x86.") || stem.starts_with(b"nvvm.read."))
            && self.function.opcode(self.inst) == Opcode::Call
        {
            return Ok(());
        }
        signatures::check(module, stem, signature, self.args)?;
        let stem = str::from_utf8(stem).unwrap_or_default();
        let may_unwind =
            ["donothing", "experimental.patchpoint", "experimental.gc.statepoint", "seh.", "coro.", "wasm."];
        let may_unwind = may_unwind.iter().any(|start| stem.starts_with(start));
        require(may_unwind || self.function.opcode(self.inst) != Opcode::Invoke, "this intrinsic cannot be invoked")?;
        match stem.strip_prefix("experimental.").unwrap_or(stem).split_once('.') {
            Some(("constrained", operation)) => self.check_constrained(operation),
            Some(("vp", operation)) => self.check_predicated(operation),
            Some(("vector", operation)) => self.check_vector(operation),
            Some(("matrix", operation)) => self.check_matrix(operation),
            Some(("gc", operation)) => self.check_statepoint(operation),
            Some(("call", operation)) => self.check_preallocated(operation),
            _ => self.check_other(stem),
        }
    }

    fn result(&self) -> Type {
        self.function.ty(self.inst)
    }

    /// 0 for an argument that is missing or no constant.
    fn number(&self, index: usize) -> u64 {
        self.args.get(index).and_then(|&arg| self.module.as_u64(arg)).unwrap_or(0)
    }

    fn text(&self, index: usize) -> Option<&[u8]> {
        self.module.md_string(self.args.get(index)?.as_metadata()?)
    }

    fn has_collector(&self) -> Checked {
        let has_it = self.module.global(self.function.id).as_function().is_some_and(|info| info.gc.is_some());
        require(has_it, "the calling function must name its garbage collector")
    }

    fn is_rounding(&self, index: usize) -> bool {
        let modes = ["dynamic", "tonearest", "downward", "upward", "towardzero", "tonearestaway"];
        let mode = self.text(index).and_then(|text| text.strip_prefix(b"round."));
        modes.iter().any(|each| Some(each.as_bytes()) == mode)
    }

    /// For an operation that has the name of a cast or a comparison.
    fn check_like_instruction(&self, operation: &str) -> Checked {
        let cast = Opcode::ALL.iter().find(|opcode| opcode.is_cast() && opcode.keyword() == operation);
        let fits = match (operation, cast, self.types) {
            ("fcmp" | "fcmps", _, [first, ..]) => {
                let predicate = self.text(2).and_then(FloatPredicate::from_keyword);
                let is_proper =
                    predicate.is_some_and(|each| !matches!(each, FloatPredicate::True | FloatPredicate::False));
                is_proper && first.scalar().is_float()
            }
            ("icmp", ..) => self.text(2).and_then(IntPredicate::from_keyword).is_some(),
            (_, Some(&opcode), &[from, ..]) => is_valid_cast(self.module, opcode, from, self.result()),
            _ => true,
        };
        require(fits, "the intrinsic's types or predicate do not fit its operation")
    }

    fn check_constrained(&self, operation: &str) -> Checked {
        let last = self.args.len().wrapping_sub(1);
        let behavior = self.text(last).and_then(|text| text.strip_prefix(b"fpexcept."));
        require(matches!(behavior, Some(b"ignore" | b"maytrap" | b"strict")), "the exception behavior is unknown")?;
        let rounds = last > 0 && self.types[last - 1] == Type::METADATA && !operation.starts_with("fcmp");
        require(!rounds || self.is_rounding(last - 1), "the rounding mode is unknown")?;
        let is_scalar_only = matches!(operation, "lrint" | "llrint" | "lround" | "llround");
        require(!is_scalar_only || !self.result().is_vector() && !self.types[0].is_vector(), "expected no vectors")?;
        if operation == "trunc" { Ok(()) } else { self.check_like_instruction(operation) }
    }

    fn check_predicated(&self, operation: &str) -> Checked {
        require(operation != "is.fpclass" || self.number(1) < 1 << 10, "there are only ten classes of floats")?;
        if operation == "splice" { self.check_vector(operation) } else { self.check_like_instruction(operation) }
    }

    fn check_vector(&self, operation: &str) -> Checked {
        let result = self.result();
        match (operation, self.types) {
            ("splice" | "splice.left" | "splice.right", _) => {
                let own = self.function.attrs(self.module, AttrPlace::Function).int(Attr::VScaleRange);
                let scale = own.filter(|_| result.is_scalable()).map_or(1, |range| (range >> 32) as i64);
                let (lanes, offset) =
                    (i64::from(result.lanes()) * scale, self.module.as_i64(self.args[2]).unwrap_or(0));
                let allowed = match operation {
                    "splice" => -lanes..lanes,
                    "splice.left" => 0..lanes,
                    _ => 0..lanes + 1,
                };
                require(allowed.contains(&offset), "the offset must lie within the vector")
            }
            ("insert" | "extract", [.., last, _]) => {
                let (whole, part) = if operation == "insert" { (result, *last) } else { (*last, result) };
                let (start, lanes) = (self.number(self.args.len() - 1), u64::from(part.lanes()));
                require(whole.scalar() == part.scalar(), "both vectors must have one type of element")?;
                require(start.is_multiple_of(lanes), "the index must be a multiple of the part's lanes")?;
                let fits =
                    whole.is_scalable() != part.is_scalable() || start.saturating_add(lanes) <= whole.lanes().into();
                require(fits, "the part must lie within the vector")
            }
            ("partial.reduce.add" | "partial.reduce.fadd", [_, wide]) => require(
                wide.lanes().is_multiple_of(result.lanes()),
                "the input's lanes must be a multiple of the result's",
            ),
            ("match", &[haystack, needles, mask]) => {
                let fits =
                    haystack.scalar().is_int() && haystack.scalar() == needles.scalar() && !needles.is_scalable();
                require(
                    fits && mask == haystack.with_scalar(Type::I1),
                    "expected two vectors of one integer, and a mask",
                )
            }
            _ => Ok(()),
        }
    }

    fn check_matrix(&self, operation: &str) -> Checked {
        let has_shape = |ty: Type, rows: usize, columns: usize| {
            let is_number = ty.scalar().is_int() || ty.scalar().is_float();
            is_number && self.number(rows) * self.number(columns) == u64::from(ty.lanes())
        };
        let (result, types) = (self.result(), self.types);
        let is_spaced =
            |stride: usize, rows| self.module.as_u64(self.args[stride]).is_none_or(|n| n >= self.number(rows));
        let fits = match operation {
            "transpose" => has_shape(result, 1, 2),
            "multiply" => {
                let is_uniform = types[0].scalar() == result.scalar() && types[1].scalar() == result.scalar();
                is_uniform && has_shape(types[0], 2, 3) && has_shape(types[1], 3, 4) && has_shape(result, 2, 4)
            }
            "column.major.load" => has_shape(result, 3, 4) && is_spaced(1, 3),
            "column.major.store" => has_shape(types[0], 4, 5) && is_spaced(2, 4),
            _ => true,
        };
        require(fits, "each matrix must have a lane for each element, and a stride of at least its rows")
    }

    fn check_statepoint(&self, operation: &str) -> Checked {
        let (module, function) = (self.module, self.function);
        let target_type = |call: Inst| {
            let ty = module.attrs(function.call_attrs(module, call), AttrPlace::Param(2)).ty(Attr::ElementType);
            ty.filter(|ty| ty.is_function()).map(|ty| module.function_type(ty))
        };
        let statepoint = || {
            let token = *self.args.first()?;
            token.as_inst().filter(|_| called_stem(module, function, token) == Some(b"experimental.gc.statepoint"))
        };
        match operation {
            "statepoint" => {
                self.has_collector()?;
                let target = target_type(self.inst).ok_or("a statepoint's target needs `elementtype`")?;
                let (count, fixed) = (self.number(3) as usize, target.params.len());
                let is_counted = count == fixed || target.variadic && count > fixed && target.result.is_void();
                let fits = is_counted && self.args.len() == count + 7 && self.types[5..].starts_with(&target.params);
                require(fits, "a statepoint must pass its target's arguments, and then two zeros")?;
                let has_zeros = self.args[count + 5..].iter().all(|&arg| module.is_zero(arg));
                require(
                    has_zeros && self.number(4) < 4 && self.number(1) < 1 << 31,
                    "a statepoint's counts or flags are wrong",
                )
            }
            "result" if !module.is_undef_or_poison(self.args[0]) => {
                let target = statepoint().and_then(target_type).ok_or("the token must come from a statepoint")?;
                require(target.result == self.result(), "the result must have the type that the target returns")
            }
            "relocate" => {
                require(self.result().scalar().is_ptr(), "only pointers can be relocated")?;
                let is_elsewhere = function.defined_by(self.args[0], Opcode::LandingPad).is_some();
                if is_elsewhere || module.is_undef_or_poison(self.args[0]) {
                    return Ok(());
                }
                let statepoint = statepoint().ok_or("the token must come from a statepoint")?;
                let Some((_, live)) = bundles(module, function, statepoint).find(|bundle| bundle.0 == b"gc-live")
                else {
                    return Ok(());
                };
                let [base, derived] =
                    [1, 2].map(|index| Some(function.type_of(module, *live.get(self.number(index) as usize)?)));
                let is_alike =
                    |ty: Type| ty.scalar() == self.result().scalar() && ty.is_vector() == self.result().is_vector();
                require(
                    base.is_some() && derived.is_some_and(is_alike),
                    "the indices must name live pointers of this type",
                )
            }
            _ => Ok(()),
        }
    }

    fn check_preallocated(&self, operation: &str) -> Checked {
        let (module, function) = (self.module, self.function);
        if operation == "preallocated.setup" {
            return require(module.as_u64(self.args[0]).is_some(), "the number of arguments must be a constant");
        }
        if !matches!(operation, "preallocated.arg" | "preallocated.teardown") {
            return Ok(());
        }
        let is_setup = called_stem(module, function, self.args[0]) == Some(b"call.preallocated.setup");
        let setup = self.args[0].as_inst().filter(|_| is_setup).ok_or("the token must come from a setup call")?;
        let count = function.operands(setup).nth(1).and_then(|count| module.as_u64(count));
        let has_type =
            module.attrs(function.call_attrs(module, self.inst), AttrPlace::Function).has(Attr::Preallocated);
        let fits =
            self.args.get(1).is_none_or(|&index| has_type && module.as_u64(index).is_some_and(|n| Some(n) < count));
        require(fits, "the call needs `preallocated`, and a constant index below the setup's count")
    }

    fn check_other(&self, stem: &str) -> Checked {
        let (module, function, args, result) = (self.module, self.function, self.args, self.result());
        let is_slot = |arg: Value| function.defined_by(arg, Opcode::Alloca);
        match stem {
            "gcread" | "gcwrite" => self.has_collector(),
            "gcroot" => {
                let slot = is_slot(args[0]).ok_or("a root must be an `alloca`")?;
                let is_described = function.op(slot).extra_type().is_ptr() || !module.is_zero(args[1]);
                require(
                    args[1].is_constant() && is_described,
                    "a root needs a constant, which is null only for a pointer",
                )?;
                self.has_collector()
            }
            "experimental.guard" | "experimental.deoptimize" => {
                let has_state = bundles(module, function, self.inst).any(|bundle| bundle.0 == b"deopt");
                require(has_state, "this intrinsic needs a plain call with a \"deopt\" bundle")?;
                let returns_it = |next| {
                    function.opcode(next) == Opcode::Ret
                        && function.operands(next).all(|value| value == self.inst.into())
                };
                let returns = function.next_inst(self.inst).is_some_and(returns_it)
                    && module.function_type(module.global(function.id).value_type).result == result;
                require(returns || stem.ends_with("guard"), "a return must follow `llvm.experimental.deoptimize`")
            }
            "localescape" => {
                let fits = args.iter().all(|&arg| is_slot(arg).is_some() || module.is_zero(arg));
                require(
                    fits && function.block_of(self.inst) == Function::ENTRY,
                    "`llvm.localescape` takes the entry's slots",
                )
            }
            "localrecover" => {
                let is_defined = |id| module.global(id).as_function().is_some_and(|info| info.defined);
                require(args[0].as_global().is_some_and(is_defined), "the function must be defined in this module")
            }
            "init.trampoline" => {
                let is_function = args[1].as_global().is_some_and(|id| module.global(id).as_function().is_some());
                require(is_function || module.as_expr(args[1]).is_some(), "a trampoline needs a function")
            }
            "stackprotector" => require(is_slot(args[1]).is_some(), "the guard's slot must be an `alloca`"),
            "eh.exceptionpointer" | "eh.exceptioncode" => {
                require(function.defined_by(args[0], Opcode::CatchPad).is_some(), "expected a `catchpad`")
            }
            "get.active.lane.mask" => require(result.scalar() == Type::I1, "a mask must be a vector of i1"),
            "get.dynamic.area.offset" => {
                let pointer = Type::ptr(module.layout.alloca_address_space);
                require(result == module.layout.pointer_int(pointer), "the result must be as wide as a pointer")
            }
            "stepvector" => {
                require(result.scalar().is_int() && result.width() >= 8, "the lanes must be integers of 8 bits or more")
            }
            "experimental.get.vector.length" => {
                require((1..1 << 31).contains(&self.number(1)), "the factor must be positive")
            }
            "experimental.memset.pattern" => require(module.is_sized(self.types[1]), "the pattern must have a size"),
            "reloc.none" => require(self.text(0).is_some(), "expected a string"),
            "fptrunc.round" => {
                require(self.is_rounding(1) && self.text(1) != Some(b"round.dynamic"), "the rounding mode is unknown")
            }
            "smul.fix" | "smul.fix.sat" | "sdiv.fix" | "sdiv.fix.sat" | "umul.fix" | "umul.fix.sat" | "udiv.fix"
            | "udiv.fix.sat" => {
                let fits = self.number(2) + u64::from(stem.starts_with('s')) <= result.width().into();
                require(fits, "the scale must fit in the width")
            }
            "memcpy.element.unordered.atomic"
            | "memmove.element.unordered.atomic"
            | "memset.element.unordered.atomic" => {
                let is_aligned = |index: usize| {
                    let given = module.attrs(function.call_attrs(module, self.inst), AttrPlace::Param(index));
                    !self.types[index].is_ptr() || given.int(Attr::Alignment) >= Some(self.number(3))
                };
                let fits = self.number(3).is_power_of_two() && is_aligned(0) && is_aligned(1);
                require(fits, "the element size must be a power of two, and each pointer aligned to it")
            }
            "preserve.array.access.index"
            | "preserve.struct.access.index"
            | "aarch64.ldaxr"
            | "aarch64.ldxr"
            | "arm.ldrex"
            | "arm.ldaex"
            | "aarch64.stlxr"
            | "aarch64.stxr"
            | "arm.strex"
            | "arm.stlex" => {
                let pointer = self.types.iter().position(|ty| ty.is_ptr()).unwrap_or(0);
                let has_type = function.call_has_attr(module, self.inst, AttrPlace::Param(pointer), Attr::ElementType);
                require(has_type, "the pointer needs `elementtype`")
            }
            _ => Ok(()),
        }
    }
}

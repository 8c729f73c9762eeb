//! The signatures of the generic intrinsics.

use super::{Checked, require};
use crate::Intrinsic::{self, *};
use crate::{Attr, AttrPlace, Attribute, Function, Inst, Module, Opcode, Type, Value};

/// Checks that `intrinsic` may have this result and these arguments.
pub fn check_intrinsic(module: &Module, intrinsic: Intrinsic, result: Type, args: &[Type]) -> Checked {
    let fits = args.len() == intrinsic.arity() && fits(module, intrinsic, result, args);
    require(fits, "the intrinsic has the wrong signature")
}

fn fits(module: &Module, intrinsic: Intrinsic, result: Type, args: &[Type]) -> bool {
    let (is_int, is_float) = (|ty: Type| ty.scalar().is_int(), |ty: Type| ty.scalar().is_float());
    let mask_of = |ty: Type| ty.with_scalar(Type::I1);
    let same_shape = |left, right| mask_of(left) == mask_of(right);
    let uniform = |count: usize| args[..count].iter().all(|&ty| ty == result);
    let fields = || if result.is_struct() { &module.struct_type(result).fields[..] } else { &[] };
    let first = args.first().copied().unwrap_or(Type::VOID);
    let (all, is_void) = (args.len(), result.is_void());
    match intrinsic {
        LifetimeStart | LifetimeEnd | VaStart | VaEnd | StackRestore | EhSjljLongjmp => is_void && first.is_ptr(),
        Memcpy | MemcpyInline | Memmove => {
            is_void && first.is_ptr() && args[1].is_ptr() && args[2].is_int() && args[3] == Type::I1
        }
        Memset | MemsetInline => {
            is_void && first.is_ptr() && args[1] == Type::I8 && args[2].is_int() && args[3] == Type::I1
        }
        SMax | SMin | UMax | UMin | BitReverse | Ctpop | Fshl | Fshr | SAddSat | UAddSat | SSubSat | USubSat
        | SShlSat | UShlSat | Expect => is_int(result) && uniform(all),
        Bswap => is_int(result) && uniform(1) && result.width().is_multiple_of(16),
        Abs | Ctlz | Cttz => is_int(result) && uniform(1) && args[1] == Type::I1,
        ExpectWithProbability => is_int(result) && uniform(2) && args[2] == Type::F64,
        SCmp | UCmp => {
            is_int(result) && result.width() >= 2 && is_int(first) && args[1] == first && same_shape(first, result)
        }
        SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow | SMulWithOverflow
        | UMulWithOverflow => is_int(first) && args[1] == first && fields() == [first, mask_of(first)],
        FPToSISat | FPToUISat | Lround | Llround | Lrint | Llrint => {
            is_int(result) && is_float(first) && same_shape(first, result)
        }
        FAbs | CopySign | Sqrt | Fma | FMulAdd | MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum
        | Floor | Ceil | Trunc | Rint | NearbyInt | Round | RoundEven | Sin | Cos | Tan | Asin | Acos | Atan
        | Atan2 | Sinh | Cosh | Tanh | Pow | Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Canonicalize
        | ArithmeticFence => is_float(result) && uniform(all),
        Sincos | Modf => is_float(first) && fields() == [first, first],
        Powi | Ldexp => {
            is_float(result) && uniform(1) && is_int(args[1]) && (args[1].is_int() || same_shape(first, args[1]))
        }
        Frexp => {
            is_float(first)
                && matches!(*fields(), [fraction, power] if fraction == first && is_int(power) && same_shape(first, power))
        }
        IsFPClass => is_float(first) && args[1] == Type::I32 && result == mask_of(first),
        ReduceAdd | ReduceMul | ReduceAnd | ReduceOr | ReduceXor | ReduceSMax | ReduceSMin | ReduceUMax
        | ReduceUMin => result.is_int() && first.is_vector() && first.scalar() == result,
        ReduceFAdd | ReduceFMul | ReduceFMax | ReduceFMin | ReduceFMaximum | ReduceFMinimum => {
            result.is_float() && uniform(all - 1) && args[all - 1].is_vector() && args[all - 1].scalar() == result
        }
        PtrMask => result.scalar().is_ptr() && uniform(1) && args[1] == module.layout.index_int(result),
        IsConstant => result == Type::I1,
        ObjectSize => result.is_int() && first.is_ptr() && args[1..] == [Type::I1; 3],
        ThreadLocalAddress | StripInvariantGroup | LaunderInvariantGroup => result.is_ptr() && uniform(1),
        EhTypeIdFor | EhSjljSetjmp => result == Type::I32 && first.is_ptr(),
        ReturnAddress | FrameAddress | EhDwarfCfa => result.is_ptr() && first == Type::I32,
        AddressOfReturnAddress | ThreadPointer | StackSave => result.is_ptr(),
        DoNothing | SideEffect | Trap | DebugTrap | EhUnwindInit => is_void,
        Vscale => result.is_int(),
        Assume => is_void && first == Type::I1,
        NoAliasScopeDecl => is_void && first == Type::METADATA,
        Prefetch => is_void && first.is_ptr() && args[1..] == [Type::I32; 3],
        InvariantStart => result.is_ptr() && first == Type::I64 && args[1].is_ptr(),
        InvariantEnd => is_void && first.is_ptr() && args[1] == Type::I64 && args[2].is_ptr(),
        MaskedLoad | MaskedExpandLoad => result.is_vector() && first.is_ptr() && args[1..] == [mask_of(result), result],
        MaskedGather => {
            let has_pointers = first.scalar().is_ptr() && same_shape(first, result);
            result.is_vector() && has_pointers && args[1..] == [mask_of(result), result]
        }
        MaskedStore | MaskedCompressStore => {
            is_void && first.is_vector() && args[1].is_ptr() && args[2] == mask_of(first)
        }
        MaskedScatter => {
            let has_pointers = args[1].scalar().is_ptr() && same_shape(first, args[1]);
            is_void && first.is_vector() && has_pointers && args[2] == mask_of(first)
        }
        VaCopy | ClearCache => is_void && first.is_ptr() && args[1] == first,
        UbsanTrap => is_void && first == Type::I8,
        ReadCycleCounter => result == Type::I64,
        GetRounding => result == Type::I32,
        SetRounding => is_void && first == Type::I32,
    }
}

/// The signature is right already.
pub(super) fn check_arguments(module: &Module, function: &Function, intrinsic: Intrinsic, args: &[Value]) -> Checked {
    let immediates = match intrinsic {
        LifetimeStart | LifetimeEnd => {
            let is_slot = function.defined_by(args[0], Opcode::Alloca).is_some() || module.is_poison(args[0]);
            return require(is_slot, "a lifetime marker needs an `alloca`");
        }
        VaStart => {
            let is_variadic = module.function_type(module.global(function.id).value_type).variadic;
            return require(is_variadic, "`llvm.va_start` needs a variadic function");
        }
        ThreadLocalAddress => {
            let is_thread_local = args[0].as_global().is_some_and(|id| module.global(id).thread_local.is_some());
            return require(is_thread_local, "the argument must be a thread-local global");
        }
        Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => &args[3..],
        ExpectWithProbability => &args[2..],
        Abs | Ctlz | Cttz | IsFPClass | ObjectSize | Prefetch => &args[1..],
        ReturnAddress | FrameAddress | UbsanTrap | InvariantStart => &args[..1],
        InvariantEnd => &args[1..2],
        _ => &[],
    };
    let is_number = |&arg: &Value| arg.as_small_int().is_some() || module.as_bits(arg).is_some();
    require(immediates.iter().all(is_number), "an `immarg` argument must be a constant number")
}

/// The rules for a call of an intrinsic that Terrace knows only by its `name`, which here lacks the `llvm.`.
pub(super) fn check_by_name(
    module: &Module,
    function: &Function,
    call: Inst,
    name: &[u8],
    args: &[Value],
    types: &[Type],
) -> Checked {
    let (op, is) = (function.op(call), |stem: &str| {
        name.strip_prefix(stem.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
    });
    // A generic intrinsic is called by name only in unusual ways, such as by `invoke`.
    if let Some((callee, intrinsic)) =
        function.direct_callee(call).and_then(|id| Some((id, Intrinsic::from_name(module.global_name(id))?)))
    {
        require(!module.function_type(module.global(callee).value_type).variadic, "the intrinsic is not variadic")?;
        check_intrinsic(module, intrinsic, op.ty, types)?;
    }
    for (index, (&arg, &ty)) in args.iter().zip(types).enumerate() {
        require(ty != Type::X86_AMX || !arg.is_constant(), "a tile cannot be a constant")?;
        let [_, declared] = function.call_attr_sets(module, call, AttrPlace::Param(index));
        if let (true, Some(&Attribute::Range(low, high))) = (declared.has(Attr::ImmArg), declared.get(Attr::Range))
            && let [Some(arg), Some(low), Some(high)] = [arg, low, high].map(|value| module.as_wide(value))
        {
            require((&arg - &low).unsigned_cmp(&(&high - &low)).is_lt(), "an `immarg` argument is out of its range")?;
        }
    }
    if is("gcroot") || is("gcread") || is("gcwrite") || is("experimental.gc.statepoint") {
        let has_collector = module.global(function.id).as_function().is_some_and(|info| info.gc.is_some());
        require(has_collector, "the calling function must name its garbage collector")?;
        let has_type = function.call_has_attr(module, call, AttrPlace::Param(2), Attr::ElementType);
        require(has_type || !name.starts_with(b"experimental"), "a statepoint's target needs `elementtype`")
    } else if is("experimental.guard") || is("experimental.deoptimize") {
        let bundles = op.call_info().map_or(&[][..], |info| &module.call_info(info).bundles);
        let has_state = bundles.iter().any(|bundle| module.str(bundle.0) == b"deopt");
        let returns = function.next_inst(call).is_some_and(|next| function.opcode(next) == Opcode::Ret);
        require(has_state && op.opcode == Opcode::Call, "this intrinsic needs a plain call with a \"deopt\" bundle")?;
        require(returns || is("experimental.guard"), "a return must follow `llvm.experimental.deoptimize`")
    } else if is("localescape") {
        let is_slot = |&arg: &Value| function.defined_by(arg, Opcode::Alloca).is_some() || module.is_zero(arg);
        require(
            function.block_of(call) == Function::ENTRY && args.iter().all(is_slot),
            "`llvm.localescape` takes the entry's slots",
        )
    } else if is("get.active.lane.mask") {
        require(op.ty.is_vector() && op.ty.scalar() == Type::I1, "a mask must be a vector of i1")
    } else if is("experimental.memset.pattern") {
        require(types.get(1).is_some_and(|&ty| module.is_sized(ty)), "the pattern must have a size")
    } else if is("reloc.none") {
        require(
            matches!(args, [name] if name.as_metadata().and_then(|name| module.md_string(name)).is_some()),
            "expected a string",
        )
    } else if is("matrix.transpose") || is("matrix.multiply") {
        let size = |index: Option<usize>| index.and_then(|index| module.as_u64(*args.get(index)?)).unwrap_or(0);
        let (rows, columns) = (size(Some(if is("matrix.multiply") { 2 } else { 1 })), size(args.len().checked_sub(1)));
        require(rows.checked_mul(columns) == Some(op.ty.lanes().into()), "the result must have a lane for each element")
    } else {
        Ok(())
    }
}

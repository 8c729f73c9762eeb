//! The signatures of the generic intrinsics.

use super::{Checked, require};
use crate::Intrinsic::{self, *};
use crate::{Attr, AttrShape, Function, Module, Opcode, Type, Value};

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
    require(immediates.iter().all(is_number), "an `immarg` argument must be a constant number")?;
    let is_below = |index: usize, limit: u64| module.as_u64(args[index]).is_some_and(|number| number < limit);
    let fits = match intrinsic {
        IsFPClass => is_below(1, 1 << 10),
        Prefetch => is_below(1, 2) && is_below(2, 4) && is_below(3, 2),
        _ => true,
    };
    require(fits, "an `immarg` argument is out of its range")
}

/// The bundles of `llvm.assume` are attributes.
pub(super) fn check_assumption(tag: &[u8], types: &[Type]) -> Checked {
    let attribute = Attr::from_keyword(tag);
    let fits = match (tag, attribute.map(Attr::shape), types) {
        (b"ignore", ..) => true,
        (b"separate_storage", _, [first, second]) => first.is_ptr() && second.is_ptr(),
        (b"align", _, [pointer, numbers @ ..]) => {
            pointer.is_ptr() && matches!(numbers.len(), 1 | 2) && numbers.iter().all(|ty| ty.is_int())
        }
        (b"dereferenceable", _, [pointer, size]) => pointer.is_ptr() && size.is_int(),
        (_, Some(AttrShape::Int), _) => types.len() == 2,
        (_, Some(_), _) => types.len() <= 1,
        _ => tag == b"nocapture",
    };
    require(fits, "a bundle of `llvm.assume` must be an attribute with its operands")
}

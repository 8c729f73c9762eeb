//! The generic intrinsics that are more than arithmetic on each lane.

use crate::calls::Argument;
use crate::math;
use crate::memory::Byte;
use crate::operations::lanewise;
use crate::{Datum, Interpreter, Pointer, Run, Stop, undefined, unsupported};
use terrace_ir::Intrinsic::*;
use terrace_ir::{Align, Intrinsic, Op, Opcode, Type, fold};
use terrace_support::WideInt;

/// What a shell shows for the illegal instruction that a trap is.
const TRAPPED: Stop = Stop::Exit(132);

impl Interpreter<'_> {
    pub(crate) fn intrinsic(&mut self, intrinsic: Intrinsic, op: Op, args: &[Datum], types: &[Type]) -> Run<Datum> {
        if let Some(step) = intrinsic.reduction_step(op.ty) {
            let combine = |total, lane: &Datum| self.scalar(step.with_flags(op.flags), op.ty, &[total, lane.clone()]);
            return args.iter().flat_map(Datum::lanes).skip(1).try_fold(args[0].lane(0).clone(), combine);
        }
        Ok(match intrinsic {
            Expect | ExpectWithProbability | ThreadLocalAddress | StripInvariantGroup | LaunderInvariantGroup => {
                args[0].clone()
            }
            IsConstant => Datum::int(1, 0),
            // The answer for an unknown size is always allowed.
            ObjectSize => Datum::int(op.ty.width(), if args[1].defined("the kind")?.is_one() { 0 } else { -1 }),
            Vscale | GetRounding => Datum::int(op.ty.width(), 1),
            ReadCycleCounter => Datum::int(64, 0),
            ReturnAddress | FrameAddress | AddressOfReturnAddress | EhDwarfCfa | ThreadPointer | InvariantStart => {
                Datum::Pointer(Pointer::NULL)
            }
            EhTypeIdFor => Datum::int(32, self.exceptions.selector(args[0].pointer("the type")?)),
            StackSave => Datum::Pointer(self.allocate_on_stack(0, Align::ONE)?),
            PtrMask => lanewise(op.ty, args, |lanes| {
                Ok(match (&lanes[0], lanes[1].bits(64)) {
                    (&Datum::Pointer(pointer), Some(mask)) => {
                        Datum::Pointer(Pointer { address: pointer.address & mask.sext(64).low_u64(), ..pointer })
                    }
                    (pointer, mask) => mask.map_or(Datum::Poison, |_| pointer.clone()),
                })
            })?,
            MaskedLoad | MaskedExpandLoad | MaskedGather => {
                let addresses = self.masked_addresses(intrinsic, op.ty, &args[0], &args[1])?;
                let lane = |(address, other): (Option<Datum>, &Datum)| {
                    address.map_or(Ok(other.clone()), |address| self.load(op.ty.scalar(), &address, Align::ONE))
                };
                Datum::Aggregate(addresses.into_iter().zip(args[2].lanes()).map(lane).collect::<Run<_>>()?)
            }
            _ if op.ty.is_void() => self.effect(intrinsic, args, types).map(|()| Datum::VOID)?,
            _ if args.is_empty() || intrinsic.kind() != terrace_ir::IntrinsicKind::Pure => {
                return unsupported(format!("`llvm.{}`", intrinsic.keyword()));
            }
            _ if let Some(suffix) = library_suffix(intrinsic, types[0]).filter(|_| self.host.is_some()) => {
                let name = format!("{}{suffix}", intrinsic.keyword());
                lanewise(op.ty, args, |lanes| {
                    let args: Vec<_> =
                        lanes.iter().map(|lane| Argument::new(lane.clone(), types[0].scalar())).collect();
                    if lanes.contains(&Datum::Poison) {
                        Ok(Datum::Poison)
                    } else {
                        self.call_by_name(name.as_bytes(), op.ty.scalar(), &args)
                    }
                })?
            }
            // Each lane gives a pair, and the result is a pair of vectors.
            _ if op.ty.is_struct() => {
                let pairs = lanewise(types[0], args, |lanes| self.scalar(op, types[0].scalar(), lanes))?;
                let field = |index: usize| match &pairs {
                    Datum::Aggregate(pairs) if types[0].is_vector() => {
                        Datum::Aggregate(pairs.iter().map(|pair| pair.lane(index).clone()).collect())
                    }
                    pair => pair.lane(index).clone(),
                };
                Datum::Aggregate(vec![field(0), field(1)])
            }
            _ => self.operate(op, args, types)?,
        })
    }

    /// The intrinsics without a result.
    fn effect(&mut self, intrinsic: Intrinsic, args: &[Datum], types: &[Type]) -> Run<()> {
        match intrinsic {
            DoNothing | SideEffect | NoAliasScopeDecl | Prefetch | InvariantEnd | VaEnd | ClearCache | EhUnwindInit => {
                Ok(())
            }
            Assume if args[0].defined("the assumption")?.is_one() => Ok(()),
            Assume => undefined("an assumption is false"),
            Trap | DebugTrap | UbsanTrap => Err(TRAPPED),
            VaStart => self.start_extra_args(&args[0]),
            VaCopy => self.copy_extra_args(&args[0], &args[1]),
            Memcpy | MemcpyInline | Memmove => self.copy_memory(args, intrinsic == Memmove),
            Memset | MemsetInline => self.fill_memory(args),
            LifetimeStart | LifetimeEnd => {
                if let Datum::Pointer(slot) = args[0] {
                    self.memory.set_live(slot, intrinsic == LifetimeStart);
                }
                Ok(())
            }
            StackRestore => {
                let height = self
                    .memory
                    .height_with(args[0].pointer("the saved stack")?)
                    .filter(|&height| height > self.frame().stack_height);
                height.map_or_else(
                    || undefined("restoring a stack that this call has not saved"),
                    |height| {
                        self.memory.pop_to(height);
                        Ok(())
                    },
                )
            }
            SetRounding if args[0].number("the mode")? == 1 => Ok(()),
            MaskedStore | MaskedCompressStore | MaskedScatter => {
                let addresses = self.masked_addresses(intrinsic, types[0], &args[1], &args[2])?;
                let mut stores =
                    addresses.iter().zip(args[0].lanes()).filter_map(|(address, lane)| Some((address.as_ref()?, lane)));
                stores.try_for_each(|(address, lane)| self.store(types[0].scalar(), lane, address, Align::ONE))
            }
            _ => unsupported(format!("`llvm.{}`", intrinsic.keyword())),
        }
    }

    /// `(destination, source, length)`
    pub(crate) fn copy_memory(&mut self, args: &[Datum], may_overlap: bool) -> Run<()> {
        let size = args[2].number("the length")?;
        if size == 0 {
            return Ok(());
        }
        let (to, from) = (args[0].pointer("the destination")?, args[1].pointer("the source")?);
        self.memory.copy(to, from, size)?;
        let overlaps = (1..size).contains(&to.address.abs_diff(from.address));
        if overlaps && !may_overlap { undefined("`memcpy` between ranges that overlap") } else { Ok(()) }
    }

    /// `(destination, byte, length)`
    pub(crate) fn fill_memory(&mut self, args: &[Datum]) -> Run<()> {
        let byte = match args[1].bits_and_mask(8) {
            Some((bits, mask)) => Byte { undefined: mask.low_u64() as u8, ..Byte::of(bits.low_u64() as u8) },
            None => Byte { poison: true, ..Byte::ZERO },
        };
        match args[2].number("the length")? {
            0 => Ok(()),
            size => self.memory.fill(args[0].pointer("the destination")?, size, byte),
        }
    }

    /// The address of each lane of a vector of type `ty`, for the lanes that `mask` has on.
    fn masked_addresses(&self, intrinsic: Intrinsic, ty: Type, base: &Datum, mask: &Datum) -> Run<Vec<Option<Datum>>> {
        let (size, mut taken) = (self.module.store_size(ty.scalar()), 0);
        let address = |(lane, is_on): (usize, &Datum)| {
            if is_on.defined("the mask")?.is_zero() {
                return Ok(None);
            }
            taken += 1;
            let index = match intrinsic {
                MaskedGather | MaskedScatter => 0,
                MaskedLoad | MaskedStore => lane as u64,
                _ => taken - 1,
            };
            Ok(Some(Datum::Pointer(base.lane(lane).pointer("the address")?.plus(index * size))))
        };
        mask.lanes().iter().enumerate().map(address).collect()
    }
}

/// What ends the name of the C library's function for an intrinsic whose result compiled code would get from there.
fn library_suffix(intrinsic: Intrinsic, ty: Type) -> Option<&'static str> {
    let is_inexact = matches!(
        intrinsic,
        Sin | Cos
            | Tan
            | Asin
            | Acos
            | Atan
            | Atan2
            | Sinh
            | Cosh
            | Tanh
            | Pow
            | Exp
            | Exp2
            | Exp10
            | Log
            | Log2
            | Log10
    );
    match ty.scalar() {
        Type::F32 if is_inexact => Some("f"),
        Type::F64 if is_inexact => Some(""),
        Type::X86_FP80 if is_inexact || matches!(intrinsic, Sqrt | Lrint | Llrint) => Some("l"),
        Type::FP128 if is_inexact || matches!(intrinsic, Sqrt | Lrint | Llrint) => Some("f128"),
        _ => None,
    }
}

/// The functions that the constant folder leaves alone, mostly since libraries round them differently. They are worked
/// out in double precision, and so only for operands that a double holds exactly.
pub(crate) fn on_host(op: Op, source: Type, operands: &[WideInt]) -> Option<Datum> {
    let convert = |from: Type, to: Type, bits: &WideInt| match fold::evaluate(
        Op::new(Opcode::FPExt, to),
        from,
        std::slice::from_ref(bits),
    ) {
        fold::Outcome::Value(bits) => Some(bits),
        _ => None,
    };
    let number = |bits: &WideInt| {
        let double = convert(source, Type::F64, bits)?;
        let number = f64::from_bits(double.low_u64());
        (number.is_nan() || convert(Type::F64, source, &double).as_ref() == Some(bits)).then_some(number)
    };
    let datum =
        |x: f64| convert(Type::F64, source, &WideInt::from_u64(64, x.to_bits())).map_or(Datum::Poison, Datum::Bits);
    let is_exact = matches!(op.intrinsic()?, Canonicalize | Lrint | Llrint | Modf | Frexp);
    (source.width() <= 64 || is_exact).then_some(())?;
    let (x, second) = (number(operands.first()?)?, operands.last()?);
    let name = match op.intrinsic()? {
        Sin => c"sin",
        Cos => c"cos",
        Tan => c"tan",
        Asin => c"asin",
        Acos => c"acos",
        Atan => c"atan",
        Sinh => c"sinh",
        Cosh => c"cosh",
        Tanh => c"tanh",
        Exp => c"exp",
        Exp2 => c"exp2",
        Log => c"log",
        Log2 => c"log2",
        Log10 => c"log10",
        Sqrt => return Some(datum(x.sqrt())),
        Canonicalize => return Some(datum(x)),
        Exp10 => return math::binary(c"pow", 10.0, x).map(datum),
        Atan2 => return math::binary(c"atan2", x, number(second)?).map(datum),
        Pow => return math::binary(c"pow", x, number(second)?).map(datum),
        Powi => return math::binary(c"pow", x, second.to_i64()? as f64).map(datum),
        Lrint | Llrint => return Some(Datum::int(op.ty.width(), x.round_ties_even() as i64)),
        Sincos => return Some(Datum::Aggregate(vec![datum(math::unary(c"sin", x)?), datum(math::unary(c"cos", x)?)])),
        Modf => {
            let fraction = if x.is_infinite() { 0.0 } else { x.fract() };
            return Some(Datum::Aggregate(vec![datum(fraction.copysign(x)), datum(x.trunc())]));
        }
        Frexp => {
            let (fraction, power) = split_exponent(x);
            return Some(Datum::Aggregate(vec![datum(fraction), Datum::int(32, power)]));
        }
        _ => return None,
    };
    math::unary(name, x).map(datum)
}

/// A fraction of magnitude from 1/2 up to 1, and the power of two that makes `x` of it.
fn split_exponent(x: f64) -> (f64, i64) {
    const EXPONENT: u64 = 0x7FF << 52;
    if x.is_subnormal() {
        let (fraction, power) = split_exponent(x * 2f64.powi(64));
        return (fraction, power - 64);
    }
    if !x.is_normal() {
        return (x, 0);
    }
    (f64::from_bits(x.to_bits() & !EXPONENT | 0.5f64.to_bits()), ((x.to_bits() & EXPONENT) >> 52) as i64 - 1022)
}

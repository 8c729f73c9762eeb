//! The passes that make vectors out of scalars, or the reverse.
//!
//! Both vectorizers judge by trying: they build the vector code, ask the target what it costs, and delete it again if it
//! does not pay. A vector may be wider than a register; the code generator splits it, which interleaves the work.

mod accesses;
mod affine;
mod body;
pub mod bundles;
mod candidate;
pub mod loops;
mod narrow;
pub mod scalarize;
mod skeleton;
pub mod strided_loads;

use terrace_ir::*;

/// Whether vectors can have lanes of this type.
fn is_lane_type(ty: Type) -> bool {
    ty == Type::PTR || matches!(ty, Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64)
}

/// Whether the operation works on vectors lane by lane, as it does on scalars.
fn is_lanewise(op: Op) -> bool {
    use Intrinsic::*;
    match op.intrinsic() {
        Some(intrinsic) => matches!(
            intrinsic,
            Abs | SMax
                | SMin
                | UMax
                | UMin
                | Bswap
                | BitReverse
                | Ctpop
                | Ctlz
                | Cttz
                | Fshl
                | Fshr
                | SAddSat
                | UAddSat
                | SSubSat
                | USubSat
                | FAbs
                | CopySign
                | Sqrt
                | Fma
                | FMulAdd
                | MinNum
                | MaxNum
                | Minimum
                | Maximum
                | Floor
                | Ceil
                | Trunc
                | Rint
                | NearbyInt
                | RoundEven
        ),
        None => {
            matches!(op.opcode.class(), Class::IntBinary | Class::FloatBinary | Class::Cast | Class::Compare)
                || matches!(op.opcode, Opcode::FNeg | Opcode::Select | Opcode::Freeze | Opcode::PtrAdd)
        }
    }
}

/// Whether a lanewise operation's operand stays a scalar, as the flag of `abs` does.
fn stays_scalar(op: Op, index: usize) -> bool {
    index == 1 && matches!(op.intrinsic(), Some(Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz))
}

/// A lanewise operation on another type. An intrinsic's attributes describe the old one.
fn retyped(op: Op, ty: Type) -> Op {
    op.intrinsic().map_or(op.with_type(ty), |intrinsic| Op::new_intrinsic(intrinsic, ty).with_flags(op.flags))
}

/// Every `factor`th lane of `wide`, from `first` on.
fn strided_lanes(b: &mut Builder<'_>, wide: Value, first: u32, factor: u32) -> Value {
    let ty = b.type_of(wide);
    b.shuffle(wide, b.module.poison(ty), (first..ty.lanes()).step_by(factor as usize).map(Some))
}

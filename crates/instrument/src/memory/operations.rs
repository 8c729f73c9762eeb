//! The shadow of a result, from those of its operands.
//!
//! Moves, logic, shifts, comparisons and counts of zeros are exact to the bit. Arithmetic takes the union of its
//! operands' shadows and follows no carries, which is what lets a program compute on a partly set word.

use super::*;
use shadow::mirror;

/// An integer comparison, with its operands as integers.
#[derive(Clone, Copy)]
pub struct Comparison {
    predicate: IntPredicate,
    operands: [Value; 2],
    pub shadows: [Value; 2],
}

/// `value` as integers of type `ty`. A constant's undefined lanes become 0, or folding would spread them.
fn bits_of(b: &mut Builder, value: Value, ty: Type) -> Value {
    let (module, own) = (b.module, b.type_of(value));
    let defined = |lane: Value| if module.is_undef_or_poison(lane) { module.zero(module.type_of(lane)) } else { lane };
    let value = match module.constant_kind(value) {
        Some(ConstantKind::Aggregate(lanes)) => {
            module.aggregate(own, &lanes.iter().copied().map(defined).collect::<Vec<_>>())
        }
        _ => defined(value),
    };
    if own.scalar().is_ptr() { b.cast(Opcode::PtrToInt, value, ty) } else { b.bitcast(value, ty) }
}

fn both(b: &mut Builder, left: Value, right: Value) -> Value {
    [left, right].into_iter().find(|&side| b.module.is_zero(side)).unwrap_or_else(|| b.binary(Opcode::And, left, right))
}

/// The bits that are sure to be 1.
fn sure_ones(b: &mut Builder, value: Value, shadow: Value) -> Value {
    if b.module.is_zero(shadow) {
        return value;
    }
    let known = b.not(shadow);
    both(b, value, known)
}

/// A shadow of type `ty` that is all set where any bit of `shadow` is: lane by lane, if the two have the same lanes.
pub fn smear(b: &mut Builder, shadow: Value, ty: Type) -> Value {
    if b.module.is_zero(shadow) {
        return b.module.zero(ty);
    }
    let own = b.type_of(shadow);
    if own.is_vector() && ty.is_vector() && own.lanes() == ty.lanes() {
        let lanes = b.icmp_int(IntPredicate::Ne, shadow, 0);
        return b.resize(Opcode::SExt, lanes, ty);
    }
    let any = is_dirty(b, shadow);
    shadow::spread(b, ty, &|b, leaf| {
        let lane = b.resize(Opcode::SExt, any, leaf.scalar());
        b.splat(leaf, lane)
    })
}

impl Comparison {
    /// Set if some values of the uninitialized bits give one answer, and others the other.
    pub fn shadow(self, b: &mut Builder) -> Value {
        let (either, ty) = (union(b, self.shadows[0], self.shadows[1]), b.type_of(self.shadows[0]));
        if b.module.is_zero(either) {
            return b.module.zero(ty.with_scalar(Type::I1));
        }
        let mut operands = self.operands.map(|operand| bits_of(b, operand, ty));
        if self.predicate.is_equality() {
            let difference = b.binary(Opcode::Xor, operands[0], operands[1]);
            let sure = sure_ones(b, difference, either);
            let [may_be_equal, may_differ] =
                [(IntPredicate::Eq, sure), (IntPredicate::Ne, either)].map(|(test, bits)| b.icmp_int(test, bits, 0));
            return both(b, may_be_equal, may_differ);
        }
        if self.predicate.is_signed() {
            let sign = b.binary_int(Opcode::Shl, b.module.int(ty, 1), i64::from(ty.width()) - 1);
            operands = operands.map(|operand| b.binary(Opcode::Xor, operand, sign));
        }
        let least = [0, 1].map(|side| sure_ones(b, operands[side], self.shadows[side]));
        let most = [0, 1].map(|side| union(b, operands[side], self.shadows[side]));
        let [one, other] =
            [(least[0], most[1]), (most[0], least[1])].map(|pair| b.icmp(self.predicate.unsigned(), pair.0, pair.1));
        b.binary(Opcode::Xor, one, other)
    }
}

impl Walker<'_> {
    pub(super) fn comparison(&mut self, inst: Inst) -> Comparison {
        let operands = self.b.function.operand_array(inst);
        let predicate = self.b.function.op(inst).int_predicate();
        Comparison { predicate, operands, shadows: operands.map(|operand| self.shadow(operand)) }
    }

    pub(super) fn operation(&mut self, inst: Inst) {
        use Opcode::*;
        let (op, ty) = (self.b.function.op(inst), self.shadow_type(inst.into()));
        let operands: SmallVec<[Value; 4]> = match op.opcode {
            Call | Intrinsic => {
                self.b.function.call_args(self.b.module, inst).filter(|arg| arg.as_metadata().is_none()).collect()
            }
            _ => self.b.function.operands(inst).collect(),
        };
        let is_compared = |operand: Value| self.b.function.defined_by(operand, ICmp).is_some();
        match op.opcode {
            // A chain of comparisons of comparisons would be worked out again for each.
            ICmp if !operands.iter().copied().any(is_compared) => return self.define_origin(inst, &operands),
            UDiv | SDiv | URem | SRem | ExtractElement => self.check(operands[1]),
            InsertElement => self.check(operands[2]),
            _ => {}
        }
        let shadows: SmallVec<[Value; 4]> = operands.iter().map(|&operand| self.shadow(operand)).collect();
        if shadows.iter().all(|&shadow| self.is_clean(shadow)) {
            return self.shadows.set(inst, self.b.module.zero(ty));
        }
        let b = &mut self.b;
        let shadow = match op.opcode {
            ICmp => Comparison {
                predicate: op.int_predicate(),
                operands: [operands[0], operands[1]],
                shadows: [shadows[0], shadows[1]],
            }
            .shadow(b),
            And | Or => {
                // A side decides alone where it is sure to be 0 in an `and`, or 1 in an `or`.
                let [left, right] = [0, 1].map(|side| {
                    if b.module.is_zero(shadows[1 - side]) {
                        return shadows[1 - side];
                    }
                    let bits = bits_of(b, operands[side], ty);
                    let neutral = if op.opcode == And { bits } else { b.not(bits) };
                    let yields = union(b, neutral, shadows[side]);
                    both(b, shadows[1 - side], yields)
                });
                union(b, left, right)
            }
            Shl | LShr | AShr => moved_by(b, inst, ty, &shadows),
            Mul if let Some(factor) =
                b.module.as_bits(b.module.splat_lane(operands[1])).filter(|&factor| factor != 0) =>
            {
                b.binary_int(Shl, shadows[0], factor.trailing_zeros().into())
            }
            UDiv | SDiv | URem | SRem | FNeg => shadows[0],
            Trunc | ZExt | SExt => mirror(b, inst, ty, &shadows),
            BitCast => b.bitcast(shadows[0], ty),
            PtrToInt | PtrToAddr | IntToPtr | AddrSpaceCast => b.resize(ZExt, shadows[0], ty),
            ExtractElement | ExtractValue => mirror(b, inst, ty, &shadows[..1]),
            InsertElement | InsertValue => mirror(b, inst, ty, &shadows[..2]),
            ShuffleVector => mirror(b, inst, ty, &shadows[..2]),
            Select => selection(b, &operands, &shadows, ty),
            Intrinsic => intrinsic(b, inst, &operands, &shadows, ty),
            Call => target_intrinsic(b, inst, &shadows, ty),
            _ => mixed(b, &shadows, ty),
        };
        if op.opcode == Select && self.tracks_origins() && self.b.type_of(operands[0]) == Type::I1 {
            let origins = [0, 1, 2].map(|index| self.origin(operands[index]));
            let chosen = self.b.select(operands[0], origins[1], origins[2]);
            let origin = self.b.select(shadows[0], origins[0], chosen);
            self.origins.set(inst, origin);
            return self.shadows.set(inst, shadow);
        }
        self.define(inst, shadow, &operands);
    }
}

/// The union of the shadows. One of another type counts for a whole lane, or for the whole result.
fn mixed(b: &mut Builder, shadows: &[Value], ty: Type) -> Value {
    if ty.is_aggregate() {
        let any = mixed(b, shadows, Type::I1);
        return smear(b, any, ty);
    }
    shadows.iter().fold(b.module.zero(ty), |all, &shadow| {
        let own = if b.type_of(shadow) == ty { shadow } else { smear(b, shadow, ty) };
        union(b, all, own)
    })
}

/// For an operation that moves the bits of its first operands as its last one says.
fn moved_by(b: &mut Builder, inst: Inst, ty: Type, shadows: &[Value]) -> Value {
    let (&amount, moved) = shadows.split_last().expect("an operand");
    let unknown = smear(b, amount, ty);
    if moved.iter().all(|&shadow| b.module.is_zero(shadow)) {
        return unknown;
    }
    let moved = mirror(b, inst, ty, moved);
    union(b, moved, unknown)
}

/// An uninitialized condition matters only for the bits in which the two sides may differ.
fn selection(b: &mut Builder, operands: &[Value], shadows: &[Value], ty: Type) -> Value {
    let condition = bits_of(b, operands[0], b.type_of(shadows[0]));
    let chosen = if shadows[1] == shadows[2] { shadows[1] } else { b.select(condition, shadows[1], shadows[2]) };
    if b.module.is_zero(shadows[0]) {
        return chosen;
    }
    let undecided = if ty.is_aggregate() {
        smear(b, Value::bool(true), ty)
    } else {
        let [then, otherwise] = [1, 2].map(|side| bits_of(b, operands[side], ty));
        let difference = b.binary(Opcode::Xor, then, otherwise);
        mixed(b, &[difference, shadows[1], shadows[2]], ty)
    };
    b.select(shadows[0], undecided, chosen)
}

fn intrinsic(b: &mut Builder, inst: Inst, operands: &[Value], shadows: &[Value], ty: Type) -> Value {
    use Intrinsic::*;
    match b.function.intrinsic(inst).expect("an intrinsic") {
        Bswap | BitReverse => mirror(b, inst, ty, shadows),
        Fshl | Fshr => moved_by(b, inst, ty, shadows),
        Expect | ExpectWithProbability => shadows[0],
        IsConstant | ObjectSize | StackSave => b.module.zero(ty),
        // The count is known if a sure 1 comes before the first uninitialized bit.
        count @ (Ctlz | Cttz) => {
            let bits = bits_of(b, operands[0], ty);
            let ones = sure_ones(b, bits, shadows[0]);
            let [to_unknown, to_one] =
                [shadows[0], ones].map(|bits| b.intrinsic(count, ty, &[bits, Value::bool(false)]));
            let is_unknown = b.icmp(IntPredicate::Ult, to_unknown, to_one);
            b.resize(Opcode::SExt, is_unknown, ty)
        }
        reduction @ (ReduceAnd | ReduceOr) => {
            let bits = bits_of(b, operands[0], b.type_of(shadows[0]));
            let neutral = if reduction == ReduceAnd { bits } else { b.not(bits) };
            let yields = union(b, neutral, shadows[0]);
            let [all_yield, any] =
                [(ReduceAnd, yields), (ReduceOr, shadows[0])].map(|(each, lanes)| b.intrinsic(each, ty, &[lanes]));
            both(b, all_yield, any)
        }
        ReduceAdd | ReduceMul | ReduceXor => b.intrinsic(ReduceOr, ty, shadows),
        SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow | SMulWithOverflow
        | UMulWithOverflow => {
            let result = union(b, shadows[0], shadows[1]);
            let overflow = b.icmp_int(IntPredicate::Ne, result, 0);
            let first = b.insert_value(b.module.zero(ty), result, 0);
            b.insert_value(first, overflow, 1)
        }
        _ => mixed(b, shadows, ty),
    }
}

/// Those of x86 that move bits between lanes run on the shadows themselves.
fn target_intrinsic(b: &mut Builder, call: Inst, shadows: &[Value], ty: Type) -> Value {
    let name = shadow::named_intrinsic(b, call).expect("an intrinsic");
    let is_any = |parts: &[&str]| {
        name.starts_with("x86.") && !name.contains(".mask") && parts.iter().any(|part| name.contains(part))
    };
    let (own, args): (Type, Vec<Value>) = (b.function.ty(call), b.function.call_args(b.module, call).collect());
    let run = |b: &mut Builder, callee: Value, shadows: &[Value]| {
        let as_args = shadows.iter().zip(&args).map(|(&shadow, &arg)| b.bitcast(shadow, b.type_of(arg)));
        let all: Vec<Value> = as_args.chain(args[shadows.len()..].iter().copied()).collect();
        let result = b.call(callee, own, &all).into();
        b.bitcast(result, ty)
    };
    let callee = b.function.operand(call, 0);
    if is_any(&["movmsk"]) {
        run(b, callee, shadows)
    } else if is_any(&["pshuf.b", "permd", "permps", "permvar", "permilvar", "psll", "psrl", "psra", "blendv"]) {
        let (&control, moved) = shadows.split_last().expect("an operand");
        let (moved, unknown) = (run(b, callee, moved), smear(b, control, ty));
        union(b, moved, unknown)
    } else if is_any(&[".pack"]) {
        // Signed saturation keeps both 0 and all ones.
        let lanes: Vec<Value> = shadows.iter().map(|&shadow| smear(b, shadow, b.type_of(shadow))).collect();
        let signed =
            format!("llvm.{}", name.replace("sse41.packusdw", "sse2.packssdw.128").replace("packus", "packss"));
        let callee =
            b.module.declare_function(&signed, b.module.global(callee.as_global().expect("a name")).value_type);
        run(b, callee.into(), &lanes)
    } else if is_any(&["pmadd", "psad"]) && shadows.len() == 2 {
        let either = union(b, shadows[0], shadows[1]);
        let grouped = b.bitcast(either, ty);
        smear(b, grouped, ty)
    } else if is_any(&["comi", "2si", "2usi"]) && b.type_of(shadows[0]).is_vector() && !ty.is_vector() {
        let first = |&shadow: &Value| if b.type_of(shadow).is_vector() { b.extract_element(shadow, 0) } else { shadow };
        let lanes: Vec<Value> = shadows.iter().map(first).collect();
        let any = mixed(b, &lanes, Type::I1);
        smear(b, any, ty)
    } else {
        mixed(b, shadows, ty)
    }
}

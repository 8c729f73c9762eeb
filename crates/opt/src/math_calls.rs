//! Takes calls of the math library off the usual path where they are needed only for `errno`: a square root becomes
//! the instruction, and a call whose result is unused runs only for arguments that can fail.
//!
//! Sound: inside the tested bounds the function has no effect. Cost: one sweep.

use crate::unit::Unit;
use terrace_ir::*;

/// The arguments, ends included, for which a function reports no error in `float` and in `double`.
fn harmless_arguments(name: &[u8]) -> Option<[(f64, f64); 2]> {
    let both = |low, high| [(low, high); 2];
    Some(match name {
        b"sqrt" => both(0.0, f64::INFINITY),
        b"log" | b"log2" | b"log10" => both(f32::MIN_POSITIVE.into(), f64::INFINITY),
        b"log1p" => both(-0.999, f64::INFINITY),
        b"acos" | b"asin" => both(-1.0, 1.0),
        b"sin" | b"cos" => both(f32::MIN.into(), f32::MAX.into()),
        b"exp" => [(-87.0, 88.0), (-708.0, 709.0)],
        b"exp2" => [(-126.0, 127.0), (-1022.0, 1023.0)],
        b"cosh" | b"sinh" => [(-89.0, 89.0), (-710.0, 710.0)],
        _ => return None,
    })
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let is_allowed = !unit.prefers_small_code() && !unit.has_attr(Attr::StrictFP);
    let (module, function) = (unit.module, &mut *unit.function);
    // From the back, so that splitting a block never moves the same instructions twice.
    let calls = (0..function.inst_capacity() as u32).rev().map(Inst).take_while(|_| is_allowed);
    calls
        .filter(|&call| {
            function.opcode(call) == Opcode::Call && function.has_inst(call) && guard(module, function, call).is_some()
        })
        .count()
        > 0
}

fn guard(module: &Module, function: &mut Function, call: Inst) -> Option<()> {
    let ty = Some(function.ty(call)).filter(|&ty| ty == Type::F32 || ty == Type::F64)?;
    let callee = function
        .direct_callee(call)
        .filter(|&id| module.global(id).is_declaration() && function.operand_count(call) == 2)?;
    let name =
        if ty == Type::F32 { module.global_name(callee).strip_suffix(b"f")? } else { module.global_name(callee) };
    let (low, high) = harmless_arguments(name)?[usize::from(ty == Type::F64)];
    let argument = Some(function.operand(call, 1)).filter(|&argument| function.type_of(module, argument) == ty)?;
    let is_foreign = function.call_has_attr(module, call, AttrPlace::Function, Attr::NoBuiltin)
        || crate::program::disables_builtins(module, function.attrs(module, AttrPlace::Function));
    // A guarded call is marked cold, so a later run leaves it alone.
    let is_done = function.call_has_attr(module, call, AttrPlace::Function, Attr::Cold)
        || function.op(call).tail_kind() == TailKind::MustTail;
    (!is_foreign && !is_done && (name == b"sqrt" || function.use_count(call) == 0)).then_some(())?;

    let (op, info) = (function.op(call), module.call_info(function.op(call).call_info()?));
    let (head, rest, slow) = (function.block_of(call), function.split_block(call), function.add_block());
    let mut builder = Builder { loc: function.loc(call), ..Builder::at(module, function, Position::End(head)) };
    let bound = |number: f64| {
        module.float(ty, if ty == Type::F32 { (number as f32).to_bits().into() } else { number.to_bits().into() })
    };
    let mut may_fail = builder.fcmp(FloatPredicate::Olt, argument, bound(low));
    if high.is_finite() {
        let is_above = builder.fcmp(FloatPredicate::Ogt, argument, bound(high));
        may_fail = builder.or(may_fail, is_above);
    }
    let quick = (builder.function.use_count(call) > 0).then(|| builder.intrinsic(Intrinsic::Sqrt, ty, &[argument]));
    let branch = builder.cond_br(may_fail, slow, rest);
    builder.position = Position::End(slow);
    let attrs =
        module.edit_attrs(info.attrs, AttrPlace::Function, |attributes| attributes.push(Attribute::Flag(Attr::Cold)));
    let result = builder
        .emit(op.with_extra(module.make_call_info(CallInfo { attrs, ..info.clone() }).0), &[callee.into(), argument]);
    builder.br(rest);
    builder.position = Position::Before(call);
    let merged =
        quick.map_or(module.poison(ty), |quick| builder.phi(ty, &[(quick, head), (result.into(), slow)]).into());
    function.replace(call, merged);
    function.set_branch_weights(module, branch, &[1, 2000]);
    Some(())
}

//! Has one lane make an atomic update for its whole wave, where all lanes update the same place.
//!
//! The result is as if the lanes had taken turns, the lowest first. Floats are left alone, since their sum depends on
//! how it is grouped.

use super::*;

/// Its helper lanes must not take part.
const PIXEL_SHADER: CallConv = CallConv(89);

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some((flow, uniformity)) = survey(unit) else { return false };
    let (module, function) = (unit.module, &mut *unit.function);
    let is_divergent = |inst, index| uniformity.is_divergent_at(function, &flow, function.operand(inst, index), inst);
    let is_candidate = |&inst: &Inst| {
        let op = function.op(inst);
        op.opcode == Opcode::AtomicRmw
            && !op.flags.contains(Flags::VOLATILE)
            && [Type::I32, Type::I64].contains(&op.ty)
            && neutral(module, op).is_some()
            && [GLOBAL, SHARED].contains(&space_of(module, function, inst))
            && !is_divergent(inst, 0)
            && module.global(function.id).as_function().is_some_and(|info| info.call_conv != PIXEL_SHADER)
    };
    let chosen: Vec<_> = function.all_insts().filter(is_candidate).map(|inst| (inst, is_divergent(inst, 1))).collect();
    let lanes = wave_size(module, function);
    for &(update, has_divergent_value) in chosen.iter().rev() {
        rewrite(&mut Builder::before(module, function, update), update, has_divergent_value, Type::int(lanes));
    }
    !chosen.is_empty()
}

/// From `gfx10` on, which have four digits, it is 32 unless a feature says otherwise.
fn wave_size(module: &Module, function: &Function) -> u32 {
    let text = |key| {
        function.attrs(module, AttrPlace::Function).text(module, key).map(String::from_utf8_lossy).unwrap_or_default()
    };
    let (features, processor) = (text("target-features"), text("target-cpu"));
    let stated =
        features.split(',').filter_map(|feature| feature.strip_prefix("+wavefrontsize")?.parse().ok()).next_back();
    stated.filter(|size| [32, 64].contains(size)).unwrap_or(if processor.starts_with("gfx1") { 32 } else { 64 })
}

fn neutral(module: &Module, op: Op) -> Option<Value> {
    let least = i64::MIN >> (64 - op.ty.width().min(64));
    let number = match op.atomicity().rmw {
        RmwOp::Add | RmwOp::Sub | RmwOp::Or | RmwOp::Xor | RmwOp::UMax => 0,
        RmwOp::And | RmwOp::UMin => -1,
        RmwOp::Max => least,
        RmwOp::Min => !least,
        _ => return None,
    };
    Some(module.int(op.ty, number))
}

fn rewrite(b: &mut Builder, update: Inst, has_divergent_value: bool, mask: Type) {
    let (module, op, [pointer, value]) = (b.module, b.function.op(update), b.function.operand_array(update));
    let (rmw, neutral) = (op.atomicity().rmw, neutral(module, op).expect("a candidate"));
    let (head, rest) = (b.block(), b.function.split_block(update));
    b.position = Position::End(head);
    let active = intrinsic(b, &format!("ballot.{mask}"), mask, &[Value::TRUE], true);
    // How many active lanes are below this one.
    let rank =
        ["lo", "hi"].into_iter().zip(0..mask.width() / 32).fold(module.zero(Type::I32), |below, (half, index)| {
            let shifted = b.binary_int(Opcode::LShr, active, (32 * index).into());
            let bits = b.resize(Opcode::ZExt, shifted, Type::I32);
            intrinsic(b, &format!("mbcnt.{half}"), Type::I32, &[bits, below], false)
        });
    let is_first = b.icmp_int(IntPredicate::Eq, rank, 0);
    let [total, before] = if has_divergent_value {
        scan(b, if rmw == RmwOp::Sub { RmwOp::Add } else { rmw }, value, neutral, active)
    } else if matches!(rmw, RmwOp::Add | RmwOp::Sub | RmwOp::Xor) {
        [b.intrinsic(Intrinsic::Ctpop, mask, &[active]), rank].map(|count| {
            let count = b.resize(Opcode::ZExt, count, op.ty);
            let times = if rmw == RmwOp::Xor { b.binary_int(Opcode::And, count, 1) } else { count };
            b.mul(value, times)
        })
    } else {
        [value, b.select(is_first, neutral, value)]
    };
    let (others, alone) = (b.block(), b.function.add_block());
    b.cond_br(is_first, alone, rest);
    b.position = Position::End(alone);
    let single = b.emit(op, &[pointer, total]);
    b.function.set_attachments(single, b.function.attachments(update));
    b.br(rest);
    b.position = Position::Before(update);
    if b.function.use_count(update) == 0 {
        return b.function.delete(update);
    }
    let old = b.phi(op.ty, &[(module.poison(op.ty), others), (single.into(), alone)]);
    let old = intrinsic(b, &format!("readfirstlane.{}", op.ty), op.ty, &[old.into()], true);
    let own = b.read_modify_write_result(rmw, old, before);
    b.function.replace(update, own);
}

/// Visits the active lanes one by one. Gives the total of all, and in each lane the total of those below it.
fn scan(b: &mut Builder, rmw: RmwOp, value: Value, neutral: Value, active: Value) -> [Value; 2] {
    let (ty, mask, entry) = (b.type_of(value), b.type_of(active), b.block());
    let [round, done] = [(); 2].map(|()| b.function.add_block());
    b.br(round);
    b.position = Position::End(round);
    let phis = [neutral, b.module.poison(ty), active].map(|start| b.phi(b.type_of(start), &[(start, entry)]));
    let [total, prefixes, left] = phis.map(Value::from);
    let lowest = b.intrinsic(Intrinsic::Cttz, mask, &[left, Value::TRUE]);
    let lane = b.resize(Opcode::ZExt, lowest, Type::I32);
    let term = intrinsic(b, &format!("readlane.{ty}"), ty, &[value, lane], true);
    let prefixes = intrinsic(b, &format!("writelane.{ty}"), ty, &[total, lane, prefixes], true);
    let (total, lower) = (b.read_modify_write_result(rmw, total, term), b.binary_int(Opcode::Add, left, -1));
    let left = b.and(left, lower);
    phis.into_iter().zip([total, prefixes, left]).for_each(|(phi, next)| b.function.push_pair(phi, next, round));
    let is_done = b.icmp_int(IntPredicate::Eq, left, 0);
    b.cond_br(is_done, done, round);
    b.position = Position::End(done);
    [total, prefixes]
}

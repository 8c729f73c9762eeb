//! Optimistic value numbering (Simpson's algorithm in reverse postorder): assumes that values which go round a loop are
//! equal until a pass over the function shows otherwise, and so merges counters that move in step.
//!
//! Sound: only a fixed point is used. Cost: a few sweeps, and none unless a loop has two phis that start alike.

use crate::simplify::{Key, intersect_promises};
use crate::unit::Unit;
use terrace_ir::*;
use terrace_support::{HashMap, HashSet, IdVec};

/// A fixed point takes about two more sweeps than loops are deep; a function that needs more is left alone.
const MAX_SWEEPS: usize = 8;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let flow = unit.flow();
    let (module, function) = (unit.module, &mut *unit.function);
    let mut starts = HashSet::default();
    let start_of = |phi: Inst| {
        let (block, next) =
            (function.block_of(phi), function.pairs(phi).filter_map(|(value, _)| value.as_inst()).max());
        let step =
            next.map(|next| (function.opcode(next), function.operands(next).nth(1).filter(|step| step.is_constant())));
        (block, function.incoming(phi, flow.cfg.predecessors(block)[0]), step)
    };
    if flow
        .cfg
        .order()
        .iter()
        .filter(|&&block| flow.starts_cycle(block))
        .flat_map(|&block| function.phis(block))
        .all(|phi| starts.insert(start_of(phi)))
    {
        return false;
    }
    let order: Vec<Inst> = flow
        .cfg
        .order()
        .iter()
        .flat_map(|&block| function.insts(block))
        .filter(|&inst| !function.ty(inst).is_void())
        .collect();
    let mut leaders = IdVec::filled(Value::NONE, function.inst_capacity());
    function.args().for_each(|arg| leaders[arg] = arg.into());
    let mut table = HashMap::default();
    let is_stable = (0..MAX_SWEEPS).any(|_| {
        table.clear();
        order.iter().fold(true, |is_stable, &inst| {
            let leader = leader(module, function, inst, &leaders, &mut table);
            (std::mem::replace(&mut leaders[inst], leader) == leader) & is_stable
        })
    });
    let is_usable = |&inst: &Inst| leaders[inst] != inst.into() && leaders[inst] != Value::NONE;
    let members: Vec<Inst> = order.into_iter().filter(is_usable).take_while(|_| is_stable).collect();
    // Equality was found without regard to flags, so each class keeps only those that all its members have.
    let computes_same = |function: &Function, inst: Inst| {
        leaders[inst].as_inst().filter(|&leader| function.opcode(leader) == function.opcode(inst))
    };
    for (kept_by_leader, &inst) in
        [true, false].into_iter().flat_map(|direction| members.iter().map(move |inst| (direction, inst)))
    {
        if let Some(leader) = computes_same(function, inst) {
            let [kept, other] = if kept_by_leader { [leader, inst] } else { [inst, leader] };
            intersect_promises(module, function, kept, other);
        }
    }
    let available: Vec<Inst> =
        members.into_iter().filter(|&inst| flow.is_available(function, leaders[inst], inst)).collect();
    available.iter().for_each(|&inst| function.replace(inst, leaders[inst]));
    !available.is_empty()
}

fn leader(
    module: &Module,
    function: &Function,
    inst: Inst,
    leaders: &IdVec<Inst, Value>,
    table: &mut HashMap<Key, Value>,
) -> Value {
    let (op, mut operands) = (function.op(inst), [Value::NONE; 5]);
    let known = |value: Value| value.as_inst().map_or(value, |source| leaders[source]);
    if op.opcode == Opcode::Phi && function.pairs(inst).len() <= 4 {
        let mut pairs: terrace_support::SmallVec<[_; 4]> =
            function.pairs(inst).map(|(value, from)| (from, known(value))).collect();
        let mut values = pairs.iter().map(|pair| pair.1).filter(|&value| value != Value::NONE);
        if let Some(only) = values.next().filter(|&first| values.all(|other| other == first)) {
            return only;
        }
        pairs.sort_unstable_by_key(|pair| pair.0);
        operands.iter_mut().zip(pairs).for_each(|(slot, pair)| *slot = pair.1);
        operands[4] = function.block_of(inst).into();
    } else if function.operand_count(inst) <= 4
        && op.opcode != Opcode::Freeze
        && !op.opcode.has_callee()
        && function.effects(module, inst).is_empty()
    {
        operands.iter_mut().zip(function.operands(inst)).for_each(|(slot, operand)| *slot = known(operand));
    } else {
        return inst.into();
    }
    *table.entry(Key::new(op, operands)).or_insert(inst.into())
}

//! A chain of `insertelement`s that fills a vector becomes a splat, or a tree of shuffles that is shallower and shorter.

use terrace_ir::*;
use terrace_support::BitSet;

pub(super) fn rebuild_chains(module: &Module, function: &mut Function) {
    let inserts: Vec<Inst> =
        function.all_insts().filter(|&inst| function.opcode(inst) == Opcode::InsertElement).collect();
    let mut is_covered = BitSet::default();
    for &last in inserts.iter().rev() {
        let ty = function.ty(last);
        if is_covered.contains(last) || ty.is_scalable() || !ty.lanes().is_power_of_two() || ty.width() == 1 {
            continue;
        }
        let (mut lanes, mut chain) = (vec![None; ty.lanes() as usize], Vec::new());
        let mut vector = Value::from(last);
        while let Some(link) = function
            .defined_by(vector, Opcode::InsertElement)
            .filter(|&link| link == last || function.use_count(link) == 1)
            && let Some(lane) = module.as_u64(function.operand(link, 2)).and_then(|index| lanes.get_mut(index as usize))
        {
            lane.get_or_insert(function.operand(link, 1));
            is_covered.insert(link);
            chain.push(link);
            vector = function.operand(link, 0);
        }
        let is_whole = module.is_undef_or_poison(vector) || lanes.iter().all(Option::is_some);
        let Some(&first) = lanes.iter().flatten().next().filter(|_| is_whole && chain.len() > 1) else { continue };
        let mut b = Builder::before(module, function, last);
        let rebuilt = match ty.width() {
            _ if lanes.iter().flatten().all(|&lane| lane == first) => b.splat(ty, first),
            // Every target inserts a 16-bit lane in one step.
            16 => continue,
            _ => join(&mut b, ty, &lanes),
        };
        function.replace(last, rebuilt);
        chain[1..].iter().for_each(|&link| function.delete(link));
    }
}

/// A vector of type `ty` that starts with `lanes`.
fn join(b: &mut Builder, ty: Type, lanes: &[Option<Value>]) -> Value {
    let module = b.module;
    if lanes.iter().flatten().all(|lane| lane.is_constant()) {
        let lane = |index| lanes.get(index).copied().flatten().unwrap_or(module.poison(ty.scalar()));
        return module.aggregate(ty, &(0..ty.lanes() as usize).map(lane).collect::<Vec<_>>());
    }
    if let &[Some(only)] = lanes {
        return b.insert_element(module.poison(ty), only, 0);
    }
    let (count, half) = (lanes.len() as u32, lanes.len() / 2);
    let (low, high) = (join(b, ty, &lanes[..half]), join(b, ty, &lanes[half..]));
    let pick = |lane: u32| (lane < count).then(|| if lane < count / 2 { lane } else { ty.lanes() + lane - count / 2 });
    b.shuffle(low, high, (0..ty.lanes()).map(pick))
}

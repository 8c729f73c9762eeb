//! Finds the loads and stores that can be one access of two or four elements.

use terrace_analysis::split_pointer;
use terrace_ir::*;
use terrace_support::{HashMap, SmallVec};

/// The widest access, in bytes.
const WIDEST: u64 = 16;
/// How many accesses wait for neighbours at most.
const WINDOW: usize = 64;

/// In the order of their addresses.
pub type Members = SmallVec<[Inst; 4]>;

#[derive(Clone, Copy)]
struct Access {
    inst: Inst,
    base: Value,
    offset: i64,
    ty: Type,
    align: Align,
    /// Its place among those that wait.
    number: usize,
}

/// For each member of a group, the group if it is made at that member's place, and else nothing. Loads are made at the
/// first one's place, and stores at the last one's.
pub fn find(module: &Module, function: &Function, order: &[Block]) -> HashMap<Inst, Members> {
    let (mut groups, mut loads, mut stores) = (HashMap::default(), Vec::new(), Vec::<Access>::new());
    for inst in order.iter().flat_map(|&block| function.insts(block)) {
        let op = function.op(inst);
        let access = (matches!(op.opcode, Opcode::Load | Opcode::Store) && op.is_simple_access()).then(|| {
            let (base, offset) =
                split_pointer(module, function, function.operand(inst, usize::from(op.opcode == Opcode::Store)));
            let ty =
                if op.opcode == Opcode::Load { op.ty } else { function.type_of(module, function.operand(inst, 0)) };
            Access { inst, base, offset, ty, align: op.align(), number: loads.len() + stores.len() }
        });
        let is_apart = |new: &Access, old: &Access| {
            let (low, high) = if new.offset < old.offset { (new, old) } else { (old, new) };
            new.base == old.base && high.offset.abs_diff(low.offset) >= module.store_size(low.ty)
        };
        let effects = function.effects(module, inst) - Effects::UNDEFINED;
        let is_load = access.is_some() && op.opcode == Opcode::Load;
        if !effects.is_empty() && !is_load || loads.len() == WINDOW {
            settle(module, &mut loads, &mut groups, true);
        }
        let passes_stores = |new: Access| !is_load && stores.iter().all(|old| is_apart(&new, old));
        if !effects.is_empty() && !access.is_some_and(passes_stores) || stores.len() == WINDOW {
            settle(module, &mut stores, &mut groups, false);
        }
        let waiting = if is_load { &mut loads } else { &mut stores };
        waiting.extend(access.map(|access| Access { number: waiting.len(), ..access }));
    }
    groups
}

fn settle(module: &Module, waiting: &mut Vec<Access>, groups: &mut HashMap<Inst, Members>, at_first: bool) {
    waiting.sort_by_key(|access| (access.base.to_bits(), access.offset));
    let mut rest = &waiting[..];
    while let Some(first) = rest.first() {
        let size = module.store_size(first.ty);
        let fits = |&count: &usize| {
            let follows = |(other, index): (&Access, i64)| {
                (other.base, other.ty) == (first.base, first.ty)
                    && first.offset.checked_add(index * size as i64) == Some(other.offset)
            };
            let bytes = size * count as u64;
            first.ty != Type::I1
                && bytes <= WIDEST.min(first.align.bytes())
                && rest.len() >= count
                && rest[..count].iter().zip(0..).all(follows)
        };
        let (members, later) = rest.split_at([4, 2].into_iter().find(fits).unwrap_or(1));
        if members.len() > 1 {
            let place = members.iter().min_by_key(|member| if at_first { member.number } else { !member.number });
            groups.extend(members.iter().map(|member| (member.inst, Members::new())));
            groups.extend(place.map(|place| (place.inst, members.iter().map(|member| member.inst).collect())));
        }
        rest = later;
    }
    waiting.clear();
}

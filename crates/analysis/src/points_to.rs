//! Which objects each pointer of a function may lead to, regardless of the order of its instructions and of fields.
//!
//! The objects are the function's stack slots and allocations, and one more for all other memory. Whatever reaches code
//! that the analysis does not follow is stored into that outside object, and comes out of it. Andersen's solver keeps a
//! set for each pointer. Steensgaard's merges the two sides of each assignment instead: coarser, but near-linear.

use terrace_ir::*;
use terrace_support::{HashSet, IdVec};

/// Each object has a bit in a word, so the later ones share the last.
const OBJECTS: u32 = 128;
const OUTSIDE: u128 = 1;
/// The node for what the outside object holds. That of object `k` is `k`, and instructions come after those.
const WORLD: u32 = 0;
/// Andersen's solver gives way to Steensgaard's after this many steps for each constraint.
const MAX_STEPS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Solver {
    Steensgaard,
    Andersen,
}

impl Solver {
    pub const NAMED: [(&str, Self); 2] = [("steensgaard", Self::Steensgaard), ("andersen", Self::Andersen)];
}

impl std::str::FromStr for Solver {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let named = Self::NAMED.iter().find(|solver| solver.0 == name);
        named.map(|solver| solver.1).ok_or("expected steensgaard or andersen")
    }
}

#[derive(Clone, Copy)]
enum Constraint {
    Address { pointer: u32, object: u32 },
    Copy { to: u32, from: u32 },
    Load { to: u32, pointer: u32 },
    Store { pointer: u32, from: u32 },
}

pub struct PointsTo {
    /// For each node, the objects that it may point to.
    sets: Vec<u128>,
    nodes: IdVec<Inst, Option<u32>>,
}

impl PointsTo {
    pub fn new(module: &Module, function: &Function, solver: Solver) -> Self {
        let (constraints, count) = constraints(module, function);
        let precise = (solver == Solver::Andersen).then(|| include(&constraints, count)).flatten();
        let nodes = (0..function.inst_capacity() as u32)
            .map(|index| function.ty(Inst(index)).is_ptr().then_some(OBJECTS + index))
            .collect();
        Self { sets: precise.unwrap_or_else(|| unify(&constraints, count)), nodes }
    }

    /// Nothing is known of an instruction that is newer than the analysis.
    pub fn may_alias(&self, first: Value, second: Value) -> bool {
        let set = |value: Value| match value.as_inst() {
            Some(inst) => self.nodes.get_or_default(inst).map_or(u128::MAX, |node| self.sets[node as usize]),
            None => OUTSIDE,
        };
        set(first) & set(second) != 0
    }
}

/// Also gives the number of nodes.
fn constraints(module: &Module, function: &Function) -> (Vec<Constraint>, usize) {
    use Constraint::*;
    // Code outside can follow, and store to, whatever it has been given.
    let mut all = vec![
        Address { pointer: WORLD, object: 0 },
        Load { to: WORLD, pointer: WORLD },
        Store { pointer: WORLD, from: WORLD },
    ];
    let (mut objects, mut count) = (0, OBJECTS + function.inst_capacity() as u32);
    let node = |value: Value| {
        value.as_inst().filter(|&inst| function.ty(inst).is_ptr()).map_or(WORLD, |inst| OBJECTS + inst.0)
    };
    // A number could be an address in disguise, unless it is a constant.
    let source = |value: Value| {
        (value.as_inst().is_some() || module.constant_operands(value).next().is_some() || value.as_global().is_some())
            .then(|| node(value))
    };
    for inst in function.args().chain(function.all_insts()) {
        let (op, to) = (function.op(inst), node(inst.into()));
        let operand = |index| function.operand(inst, index);
        let is_allocation = op.opcode == Opcode::Alloca
            || op.opcode.has_callee() && function.call_has_attr(module, inst, AttrPlace::Result, Attr::NoAlias);
        if is_allocation {
            objects = (objects + 1).min(OBJECTS - 1);
            all.push(Address { pointer: to, object: objects });
        }
        match (op.opcode, op.intrinsic().map(Intrinsic::kind)) {
            (Opcode::Alloca | Opcode::ICmp, _) | (_, Some(IntrinsicKind::Marker | IntrinsicKind::Fill))
                if !op.ty.is_ptr() || is_allocation => {}
            (Opcode::Load, _) if op.is_simple_access() => all.push(Load { to, pointer: node(operand(0)) }),
            (Opcode::Store, _) if op.is_simple_access() => {
                all.extend(source(operand(0)).map(|from| Store { pointer: node(operand(1)), from }))
            }
            (Opcode::PtrAdd | Opcode::Gep, _) => all.push(Copy { to, from: node(operand(0)) }),
            (Opcode::Phi | Opcode::Select | Opcode::Freeze, _) => {
                all.extend(
                    function
                        .operands(inst)
                        .skip(usize::from(op.opcode == Opcode::Select))
                        .filter_map(source)
                        .map(|from| Copy { to, from }),
                );
            }
            (_, Some(IntrinsicKind::Copy)) => {
                all.extend([
                    Load { to: count, pointer: node(operand(1)) },
                    Store { pointer: node(operand(0)), from: count },
                ]);
                count += 1;
            }
            _ => {
                all.extend(
                    function
                        .operands(inst)
                        .map(node)
                        .filter(|&from| from != WORLD)
                        .map(|from| Copy { to: WORLD, from }),
                );
                // An allocator such as `realloc` may fill the new object with anything that it has been given.
                all.extend((to != WORLD).then_some(if is_allocation {
                    Store { pointer: to, from: WORLD }
                } else {
                    Copy { to, from: WORLD }
                }));
            }
        }
    }
    (all, count as usize)
}

/// Andersen's solver. `None` if it runs out of steps.
fn include(constraints: &[Constraint], count: usize) -> Option<Vec<u128>> {
    let (mut sets, mut followed) = (vec![0u128; count], vec![0u128; count]);
    let (mut copies, mut accesses) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    let (mut pending, mut edges) = (Vec::new(), HashSet::default());
    for &constraint in constraints {
        match constraint {
            Constraint::Address { pointer, object } => {
                sets[pointer as usize] |= 1 << object;
                pending.push(pointer as usize);
            }
            Constraint::Copy { to, from } => copies[from as usize].push(to as usize),
            Constraint::Load { pointer, .. } | Constraint::Store { pointer, .. } => {
                accesses[pointer as usize].push(constraint)
            }
        }
    }
    let mut steps = MAX_STEPS * constraints.len();
    while let Some(node) = pending.pop() {
        let new_objects = sets[node] & !std::mem::replace(&mut followed[node], sets[node]);
        let mut flows: Vec<_> = copies[node].iter().map(|&to| (node, to)).collect();
        for object in (0..OBJECTS as usize).filter(|object| new_objects >> object & 1 != 0) {
            for &access in &accesses[node] {
                let edge = match access {
                    Constraint::Load { to, .. } => (object, to as usize),
                    Constraint::Store { from, .. } => (from as usize, object),
                    _ => continue,
                };
                if edges.insert(edge) {
                    copies[edge.0].push(edge.1);
                    flows.push(edge);
                }
            }
        }
        steps = steps.checked_sub(1 + flows.len())?;
        for (from, to) in flows {
            if sets[from] & !sets[to] != 0 {
                sets[to] |= sets[from];
                pending.push(to);
            }
        }
    }
    Some(sets)
}

/// Classes of locations, in which each class points to at most one other.
struct Classes {
    parents: Vec<u32>,
    targets: Vec<Option<u32>>,
}

impl Classes {
    fn find(&mut self, node: u32) -> u32 {
        terrace_support::graph::leader(&mut self.parents, node)
    }

    fn target(&mut self, node: u32) -> u32 {
        let (class, fresh) = (self.find(node) as usize, self.parents.len() as u32);
        let target = *self.targets[class].get_or_insert(fresh);
        if target == fresh {
            self.parents.push(fresh);
            self.targets.push(None);
        }
        self.find(target)
    }

    fn join(&mut self, first: u32, second: u32) {
        let mut next = Some((first, second));
        while let Some((first, second)) = next
            .take()
            .map(|(first, second)| (self.find(first), self.find(second)))
            .filter(|(first, second)| first != second)
        {
            let (kept, merged) = (first.min(second) as usize, first.max(second) as usize);
            self.parents[merged] = kept as u32;
            next = self.targets[kept].zip(self.targets[merged]);
            self.targets[kept] = self.targets[kept].or(self.targets[merged]);
        }
    }
}

/// Steensgaard's solver.
fn unify(constraints: &[Constraint], count: usize) -> Vec<u128> {
    let mut classes = Classes { parents: (0..count as u32).collect(), targets: vec![None; count] };
    for &constraint in constraints {
        let (first, second) = match constraint {
            Constraint::Address { pointer, object } => (classes.target(pointer), object),
            Constraint::Copy { to, from } => (classes.target(to), classes.target(from)),
            Constraint::Load { to: value, pointer } | Constraint::Store { pointer, from: value } => {
                let location = classes.target(pointer);
                (classes.target(value), classes.target(location))
            }
        };
        classes.join(first, second);
    }
    let mut members = vec![0u128; classes.parents.len()];
    (0..OBJECTS).for_each(|object| members[classes.find(object) as usize] |= 1 << object);
    (0..count as u32).map(|node| members.get(classes.target(node) as usize).copied().unwrap_or(0)).collect()
}

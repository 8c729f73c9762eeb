//! Runs neighbouring nests a few rows at a time, so that what one leaves in the cache is still there for the next.
//!
//! A later nest may lag some rows behind an earlier one. The rounds of a loop around them all, as of a stencil's time
//! steps, can lag behind each other in the same way. A buffer that only such nests use shrinks to those few rows.

use super::dependence::{free_loops, lead};
use super::linear::Linear;
use super::nest::*;
use super::plan::ceil_div;
use crate::Processor;
use terrace_mlir::*;

/// The most rows that one nest may lag behind another.
const MAX_LAG: i64 = 16;
/// A multiple of this many rows suits the tiles of totals within.
const ROW_UNIT: i64 = 8;

#[derive(Clone)]
pub struct Member {
    pub nest: Nest,
    /// The loop that is cut into tiles.
    pub row: usize,
    pub lag: i64,
    /// Whether the rounds of that loop are independent.
    pub is_free: bool,
}

impl Member {
    /// Takes the loop that walks down the rows of its largest operand.
    fn new(module: &Module, nest: &Nest) -> Option<Self> {
        let variation = nest.variation(module);
        let rounds = |access: &&Access| {
            nest.likely_rounds(variation.of(access.values()).iter().filter(|&at| at < nest.loops.len()))
        };
        let largest = nest.accesses().max_by_key(rounds)?;
        let walks = |subscript: &Linear| {
            nest.loops.iter().position(|each| subscript.factor_of(each.counter) == 1 && each.likely_rounds() > 1)
        };
        let (row, free) = (largest.subscripts.iter().find_map(walks)?, free_loops(module, nest));
        let may_go_first = nest.has_fixed_bounds(row) && (free.has(row) || (0..row).all(|at| free.has(at)));
        (may_go_first && !nest.is_contraction(module)).then(|| Self {
            nest: nest.clone(),
            row,
            lag: 0,
            is_free: free.has(row),
        })
    }

    pub fn row_loop(&self) -> &Loop {
        &self.nest.loops[self.row]
    }

    fn walks(&self, access: &Access) -> bool {
        access.values().any(|value| value == self.row_loop().counter)
    }

    /// How far it must lag for `later` to find all that it needs done; `None` if the two are independent.
    fn lead(&self, module: &Module, later: &Self) -> Option<i64> {
        lead(module, [&self.nest, &later.nest], [self.row, later.row]).map(|lead| lead.saturating_add(self.lag))
    }
}

#[derive(Default)]
pub struct Group(pub Vec<Member>);

pub enum Part {
    Alone(Nest),
    Fused(Group),
}

/// Divides nests that run one after the other into groups.
pub fn partition(module: &Module, nests: Vec<Nest>, processor: Processor) -> Vec<Part> {
    let (mut parts, mut group) = (Vec::new(), Group::default());
    let close = |group: &mut Group, parts: &mut Vec<Part>| match std::mem::take(group) {
        group if group.0.len() > 1 && group.bytes(module) > i64::from(processor.caches[1]) / 2 => {
            parts.push(Part::Fused(group))
        }
        group => parts.extend(group.0.into_iter().map(|member| Part::Alone(member.nest))),
    };
    for nest in nests {
        let is_stranger = !group.0.is_empty()
            && !nest.accesses().any(|access| group.0.iter().any(|each| each.nest.touches(access.buffer)));
        match Member::new(module, &nest) {
            _ if is_stranger && nest.loops.len() < group.0[0].nest.loops.len() => parts.push(Part::Alone(nest)),
            Some(member) if group.shares_rows(&member) && group.join(module, &member) => {}
            Some(member) => {
                close(&mut group, &mut parts);
                group.0.push(member);
            }
            None => {
                close(&mut group, &mut parts);
                parts.push(Part::Alone(nest));
            }
        }
    }
    close(&mut group, &mut parts);
    parts
}

/// How the rounds of a loop around a group run together.
#[derive(Clone, Copy)]
pub struct Skew {
    /// How many rounds run together, and how many rows each lags behind the one before.
    pub rounds: i64,
    pub lag: i64,
    pub rows: i64,
}

impl Group {
    /// All of the nests, if they can be one group.
    pub fn of_all(module: &Module, nests: &[Nest]) -> Option<Self> {
        let mut group = Self::default();
        nests
            .iter()
            .all(|nest| Member::new(module, nest).is_some_and(|member| group.join(module, &member)))
            .then_some(group)
    }

    fn shares_rows(&self, new: &Member) -> bool {
        let is_walked = |buffer| {
            self.0.iter().any(|each| each.nest.accesses().any(|access| access.buffer == buffer && each.walks(access)))
        };
        new.nest.accesses().any(|access| new.walks(access) && is_walked(access.buffer))
    }

    fn join(&mut self, module: &Module, new: &Member) -> bool {
        let lag = self.0.iter().filter_map(|each| each.lead(module, new)).fold(0, i64::max);
        let fits = lag <= MAX_LAG && lag <= new.row_loop().likely_rounds() / 4;
        self.0.extend(fits.then(|| Member { lag, ..new.clone() }));
        fits
    }

    /// The bytes that one row brings into the cache.
    fn row_bytes(&self, module: &Module) -> i64 {
        let mut rows: Vec<(Value, i64)> = Vec::new();
        for member in &self.0 {
            for access in member.nest.accesses().filter(|access| member.walks(access)) {
                if !rows.iter().any(|row| row.0 == access.buffer) {
                    rows.push((access.buffer, access.likely_stride(module, member.row_loop().counter)));
                }
            }
        }
        rows.iter().fold(1, |bytes, row| bytes.saturating_add(row.1))
    }

    fn bytes(&self, module: &Module) -> i64 {
        let rows = self.0.iter().map(|member| member.row_loop().most_rounds().unwrap_or(i64::MAX)).max();
        self.row_bytes(module).saturating_mul(rows.unwrap_or(0))
    }

    /// How many rows a tile has.
    pub fn rows(&self, module: &Module, processor: Processor) -> i64 {
        let rows = (i64::from(processor.caches[1]) / 4 / self.row_bytes(module)).max(1);
        // Short rows can stay in the first cache, in whole vectors if the row loop is the only one.
        if rows < ROW_UNIT {
            rows
        } else {
            (1 << (i64::from(processor.caches[0]) / 2 / self.row_bytes(module)).max(1).ilog2()).max(ROW_UNIT)
        }
    }

    /// Whether the tiles are independent of each other.
    pub fn is_parallel(&self, module: &Module) -> bool {
        let is_level = |first: &Member| self.0.iter().all(|second| first.lead(module, second) <= Some(0));
        self.0.iter().all(|member| member.is_free && member.lag == 0 && is_level(member))
    }

    /// For a loop around the group whose counter is in no bound, and in no subscript of a written buffer.
    pub fn skew(&self, module: &Module, around: &Loop, processor: Processor) -> Option<Skew> {
        let leads = self
            .0
            .iter()
            .flat_map(|first| self.0.iter().filter_map(move |next| Some(first.lead(module, next)? - next.lag)));
        let lag = Some(leads.fold(0, i64::max)).filter(|&lag| lag <= MAX_LAG)?;
        let (row_bytes, [first, second, third]) = (self.row_bytes(module), processor.caches.map(i64::from));
        let rows = (first / 2 / row_bytes).max(2);
        let rounds_in = |cache: i64| (cache * 5 / 8 / row_bytes - rows - 2) / lag.max(1);
        let most = if rounds_in(second) >= 3 { rounds_in(second) } else { rounds_in(third) }.min(64);
        let total =
            Some(around.likely_rounds()).filter(|&total| total >= 2 && most >= 2 && self.bytes(module) > second)?;
        Some(Skew { rounds: ceil_div(total, ceil_div(total, most)), lag, rows })
    }

    /// If each access stays in its own row of `buffer`: the subscript that gives the row, and the members' common lag.
    pub fn row_subscript(&self, module: &Module, buffer: Value) -> Option<(usize, i64)> {
        let mut users = self.0.iter().flat_map(|member| {
            member.nest.accesses().filter(|access| access.buffer == buffer).map(move |access| (member, access))
        });
        let dim_of = |(member, access): (&Member, &Access)| {
            Some((
                access.subscripts.iter().position(|subscript| *subscript == member.row_loop().counter.into())?,
                member.lag,
            ))
        };
        let found = dim_of(users.next()?)?;
        (module.ty(buffer).layout().is_none() && users.all(|user| dim_of(user) == Some(found))).then_some(found)
    }
}

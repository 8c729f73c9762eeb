//! Puts one variable at a time into SSA form, given its value at the end of the blocks that assign it.
//!
//! Phis may stand in the iterated dominance frontier of those blocks, but one is made only when a read reaches it,
//! so no liveness is needed. A read costs a binary search among the variable's own blocks.

use crate::unit::Flow;
use terrace_ir::*;
use terrace_support::graph::Frontiers;

/// A block that assigns the variable, or merges its values, or both.
#[derive(Clone, Copy)]
struct Site {
    block: Block,
    assigned: Value,
    merges: bool,
    phi: Inst,
    /// The nearest site that dominates this one.
    above: Option<u32>,
}

pub struct SsaBuilder<'a> {
    module: &'a Module,
    flow: &'a Flow,
    frontiers: Option<Frontiers<Block>>,
    ty: Type,
    sites: Vec<Site>,
    /// From each place in the dominator tree's preorder up to the next, the nearest dominating site.
    spans: Vec<(u32, Option<u32>)>,
    /// The phis of the current variable.
    pub phis: Vec<Inst>,
    operands: Vec<Value>,
}

impl<'a> SsaBuilder<'a> {
    pub fn new(module: &'a Module, flow: &'a Flow) -> Self {
        Self {
            module,
            flow,
            frontiers: None,
            ty: Type::VOID,
            sites: Vec::new(),
            spans: Vec::new(),
            phis: Vec::new(),
            operands: Vec::new(),
        }
    }

    /// Starts on a variable. `assignments` has at most one entry for each block. `scope` dominates all reads, and
    /// the variable is not live at its start, so phis are needed only below it.
    pub fn begin(&mut self, ty: Type, scope: Block, assignments: impl Iterator<Item = (Block, Value)> + Clone) {
        let tree = self.flow.dominators();
        let site = |block, assigned, merges| Site { block, assigned, merges, phi: Inst::NONE, above: None };
        self.ty = ty;
        self.phis.clear();
        self.sites.clear();
        self.sites.extend(
            assignments
                .clone()
                .filter(|&(block, _)| self.flow.cfg.is_reachable(block))
                .map(|(block, value)| site(block, value, false)),
        );
        let frontiers = self.frontiers.get_or_insert_with(|| Frontiers::new(&self.flow.cfg, tree));
        frontiers.iterated(
            tree,
            assignments.map(|(block, _)| block).filter(|&block| tree.strictly_dominates(scope, block)),
            tree.depth(scope) + 1,
            |block| self.sites.push(site(block, Value::NONE, true)),
        );
        self.sites.sort_unstable_by_key(|site| (tree.interval(site.block).start, site.merges));
        self.sites.dedup_by(|next, kept| {
            kept.merges |= next.block == kept.block;
            next.block == kept.block
        });

        self.spans.clear();
        self.spans.push((0, None));
        let mut open = None::<u32>;
        for index in 0..=self.sites.len() {
            let start = self.sites.get(index).map_or(u32::MAX, |site| tree.interval(site.block).start);
            while let Some(site) =
                open.map(|open| self.sites[open as usize]).filter(|site| tree.interval(site.block).end <= start)
            {
                open = site.above;
                self.spans.push((tree.interval(site.block).end, open));
            }
            if let Some(site) = self.sites.get_mut(index) {
                site.above = open.replace(index as u32);
                self.spans.push((start, open));
            }
        }
    }

    fn site_over(&self, block: Block) -> Option<u32> {
        let place = self.flow.dominators().interval(block).start;
        self.spans[self.spans.partition_point(|&(start, _)| start <= place) - 1].1
    }

    fn leaving(&mut self, function: &mut Function, site: Option<u32>) -> Value {
        let Some(index) = site else { return self.module.undef(self.ty) };
        self.sites[index as usize].assigned.some().unwrap_or_else(|| self.phi(function, index))
    }

    fn phi(&mut self, function: &mut Function, index: u32) -> Value {
        let site = &mut self.sites[index as usize];
        if site.phi == Inst::NONE {
            site.phi = function.add(function.start_of(site.block), Op::new(Opcode::Phi, self.ty), &[]);
            self.phis.push(site.phi);
        }
        site.phi.into()
    }

    pub fn at_end(&mut self, function: &mut Function, block: Block) -> Value {
        self.leaving(function, self.site_over(block))
    }

    pub fn at_start(&mut self, function: &mut Function, block: Block) -> Value {
        match self.site_over(block).map(|index| (index, self.sites[index as usize])) {
            Some((index, site)) if site.block == block && site.merges => self.phi(function, index),
            Some((_, site)) if site.block == block => self.leaving(function, site.above),
            other => self.leaving(function, other.map(|(index, _)| index)),
        }
    }

    /// What [`at_start`](Self::at_start) gives, unless that would take a new phi.
    pub fn known_at_start(&self, block: Block) -> Option<Value> {
        let site = self.sites[self.site_over(block)? as usize];
        let merged = |site: Site| site.phi.some().map(Value::from);
        let leaving = |site: Site| site.assigned.some().or(merged(site));
        match site.block == block {
            true if site.merges => merged(site),
            true => leaving(self.sites[site.above? as usize]),
            false => leaving(site),
        }
    }

    /// Gives the phis their operands, after the last read.
    pub fn finish(&mut self, function: &mut Function) {
        let mut next = 0;
        while let Some(&phi) = self.phis.get(next) {
            next += 1;
            self.operands.clear();
            for &from in self.flow.cfg.predecessors(function.block_of(phi)) {
                let value = self.at_end(function, from);
                self.operands.extend([value, from.into()]);
            }
            function.rewrite(phi, Op::new(Opcode::Phi, self.ty), &self.operands);
        }
    }
}

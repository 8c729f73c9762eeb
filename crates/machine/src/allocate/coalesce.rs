//! Joins the two sides of each copy into one web where their ranges do not overlap, the most frequent copies first.
//! The copies that remain become hints.

use super::*;
use terrace_support::{HashMap, Id};

/// A web with more segments than this gathers new ones on the side, so that many small joins are not quadratic.
const LARGE_WEB: usize = 256;

fn overlap(first: &[Segment], second: &[Segment]) -> bool {
    let (few, many) = if first.len() <= second.len() { (first, second) } else { (second, first) };
    few.iter().any(|segment| {
        many.get(many.partition_point(|other| other.end <= segment.start))
            .is_some_and(|other| other.start < segment.end)
    })
}

fn union(first: &[Segment], second: &[Segment]) -> Segments {
    let mut result = Segments::new();
    let mut rest = second.iter().copied().peekable();
    for &segment in first {
        while let Some(earlier) = rest.next_if(|other| other.start < segment.start) {
            extend(&mut result, earlier);
        }
        extend(&mut result, segment);
    }
    rest.for_each(|segment| extend(&mut result, segment));
    result
}

impl<R: Rules> Allocator<'_, R> {
    #[inline]
    fn find(&mut self, mut reg: Reg) -> Reg {
        while !reg.is_real() && self.webs[reg].parent != reg {
            let grandparent = self.webs[self.webs[reg].parent].parent;
            self.webs[reg].parent = grandparent;
            reg = grandparent;
        }
        reg
    }

    pub(super) fn coalesce(&mut self) {
        let copies = self.copies_by_frequency();
        let mut pending = HashMap::default();
        for &(to, from, _) in &copies {
            let (to, from) = (self.find(to), self.find(from));
            if to != from && !to.is_real() && !from.is_real() && !self.function.returns_twice {
                self.try_join(to, from, &mut pending);
            }
        }
        for (web, recent) in pending {
            self.webs[web].segments = union(&self.webs[web].segments, &recent);
        }
        for reg in self.webs.ids() {
            self.webs[reg].parent = self.find(reg);
        }
        let mut hints = Vec::new();
        for (to, from, frequency) in copies {
            let (to, from) = (self.web_of(to), self.web_of(from));
            for (own, other) in [(to, from), (from, to)].into_iter().filter(|(own, _)| to != from && !own.is_real()) {
                hints.push((own.index() as u32, (other, frequency)));
            }
        }
        self.hints = Lists::group(self.webs.len(), &hints);
    }

    /// The web of a virtual register, once they are all joined; a real register itself.
    #[inline]
    pub(super) fn web_of(&self, reg: Reg) -> Reg {
        self.webs.get(reg).map_or(reg, |web| web.parent)
    }

    fn copies_by_frequency(&self) -> Vec<(Reg, Reg, f32)> {
        let function = &*self.function;
        let mut copies = Vec::new();
        for (edge, data) in function.edges.iter() {
            // A copy that stays on a critical edge costs a jump as well.
            let factor = if function.edges_from(data.from).len() > 1 { 1.5 } else { 1.0 };
            let sources = function.copies_on(edge).iter().filter_map(|copy| Some((copy.to, copy.from?.reg()?)));
            copies.extend(sources.map(|(to, from)| (to, from, data.frequency * factor)));
        }
        for (inst, _) in function.insts.iter().filter(|(_, data)| data.opcode == opcodes::COPY) {
            if let [Operand::Reg { reg: to, .. }, Operand::Reg { reg: from, .. }] = *function.operands_of(inst) {
                copies.push((to, from, function.blocks[self.block_of[inst]].frequency));
            }
        }
        // Positive floats sort as their bits do.
        copies.sort_by_key(|copy| std::cmp::Reverse(copy.2.to_bits()));
        copies
    }

    fn try_join(&mut self, first: Reg, second: Reg, pending: &mut HashMap<Reg, Segments>) {
        let size = |web: Reg| self.webs[web].segments.len();
        let (large, small) = if size(first) >= size(second) { (first, second) } else { (second, first) };
        let (kept, joined) = (self.function.regs[large], self.function.regs[small]);
        // A constant stays alone so that it can be made again, and so does a web that is confined to a few registers.
        if kept.recipe != Recipe::NONE
            || joined.recipe != Recipe::NONE
            || (kept.allowed, kept.memory_only) != (joined.allowed, joined.memory_only)
        {
            return;
        }
        if size(small) > LARGE_WEB
            && let Some(recent) = pending.remove(&small)
        {
            self.webs[small].segments = union(&self.webs[small].segments, &recent);
        }
        let (main, added) = (&self.webs[large].segments, &self.webs[small].segments);
        if overlap(main, added) {
            return;
        }
        if main.len() <= LARGE_WEB {
            self.webs[large].segments = union(main, added);
        } else {
            let recent = pending.entry(large).or_default();
            if overlap(recent, added) {
                return;
            }
            *recent = union(recent, added);
            if recent.len() * recent.len() > 4 * main.len() {
                self.webs[large].segments = union(main, &std::mem::take(recent));
            }
        }
        if let Some(stale) = pending.remove(&small) {
            debug_assert!(stale.is_empty());
        }
        self.webs[small] = Web { parent: large, ..Web::default() };
        self.function.regs[large].size = kept.size.max(joined.size);
    }

    /// Lists each web's uses in order. A copy within one web is no use: it has no code.
    pub(super) fn gather_uses(&mut self) {
        let function = &*self.function;
        let mut uses = Vec::with_capacity(function.operands.len());
        for (block, data) in function.blocks.iter() {
            for inst in function.insts_of(block) {
                let range = function.insts[inst].operand_range();
                if function.insts[inst].opcode == opcodes::COPY
                    && let [Operand::Reg { reg: to, .. }, Operand::Reg { reg: from, .. }] =
                        function.operands[range.clone()]
                    && self.web_of(to) == self.web_of(from)
                {
                    continue;
                }
                for operand in range {
                    if let Operand::Reg { reg, role, .. } = function.operands[operand]
                        && !reg.is_real()
                    {
                        let web = self.webs[reg].parent;
                        self.webs[web].uses.end += 1;
                        uses.push((web, Use { inst, operand: operand as u32, role, frequency: data.frequency }));
                    }
                }
            }
        }
        let mut total = 0;
        for web in &mut self.webs.raw {
            (web.uses, total) = (total..total, total + web.uses.end);
        }
        self.uses = uses.iter().map(|entry| entry.1).collect();
        for (web, each) in uses {
            let range = &mut self.webs[web].uses;
            self.uses[range.end as usize] = each;
            range.end += 1;
        }
    }
}

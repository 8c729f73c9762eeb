//! Live ranges. Each virtual register is followed back from its uses to its definition, so the cost is the size of
//! the answer. Real registers and clobbers go straight into the occupancy.

use super::*;

/// Past this many block visits for each instruction, ranges are over-approximated by one segment each.
const VISITS_PER_INST: usize = 200;

/// Stamps and work lists for following one register after another.
struct Walk {
    /// The register that was last found live at the block's end, or at its start.
    live_out: IdVec<MBlock, Reg>,
    live_in: IdVec<MBlock, Reg>,
    /// Where that register's range ends in the block.
    ends: IdVec<MBlock, u32>,
    visited: Vec<MBlock>,
    budget: usize,
}

impl<R: Rules> Allocator<'_, R> {
    pub(super) fn build_ranges(&mut self) {
        let mut distant_uses = Vec::new();
        self.scan_instructions(&mut distant_uses);
        let distant_uses = Lists::group(self.webs.len(), &distant_uses);
        let blocks = self.function.blocks.len();
        let mut walk = Walk {
            live_out: IdVec::filled(Reg::NONE, blocks),
            live_in: IdVec::filled(Reg::NONE, blocks),
            ends: IdVec::filled(0, blocks),
            visited: Vec::new(),
            budget: 100_000 + VISITS_PER_INST * self.function.insts.len(),
        };
        let mut cycles = None;
        for (reg, ends) in self.webs.ids().zip(distant_uses.iter()).filter(|(_, ends)| !ends.is_empty()) {
            if walk.budget > 0 {
                self.follow_back(reg, ends, &mut walk);
            } else {
                let cycles = cycles.get_or_insert_with(|| self.cycle_spans());
                self.approximate(reg, ends, cycles);
            }
        }
    }

    /// Gives each register its segment in the block that defines it, and lists the ends of its other uses.
    fn scan_instructions(&mut self, distant_uses: &mut Vec<(u32, u32)>) {
        let function = &*self.function;
        let index = |reg: Reg| reg.0 - Reg::REAL_COUNT;
        let mut clobber_masks = vec![0u64; function.clobbers.len() * (function.insts.len() / 32 + 1)];
        for block in function.blocks.ids() {
            let span = self.span_of(block);
            for copy in self.incoming.of(block.0 as usize).iter().take(1).flat_map(|&edge| function.copies_on(edge)) {
                self.webs[copy.to].segments.push(Segment { start: span.start, end: span.start + 1 });
            }
            // Where each real register's value was last written or read.
            let mut real_since = [span.start; Reg::REAL_COUNT as usize];
            for inst in function.insts_of(block) {
                let operands = function.operands_of(inst);
                let mut writes_real = false;
                for &operand in operands {
                    match operand {
                        Operand::Reg { reg, role, .. } => {
                            let at = Use { inst, operand: 0, role, frequency: 0.0 }.span();
                            if reg.is_real() {
                                let start = if role.reads() {
                                    std::mem::replace(&mut real_since[reg.0 as usize], at.start)
                                } else {
                                    at.start
                                };
                                self.occupancy.fix(reg.into(), Segment { start, end: at.end });
                                writes_real |= role.writes();
                                continue;
                            }
                            match self.webs[reg].segments.first_mut() {
                                Some(own) if own.start >= span.start => own.end = own.end.max(at.end),
                                Some(_) => distant_uses.push((index(reg), at.end)),
                                None => {
                                    debug_assert!(!role.reads(), "{reg:?} is read before it is written");
                                    self.webs[reg].segments.push(at);
                                }
                            }
                        }
                        Operand::Clobbers(set) => {
                            let word = inst.0 as usize / 32 * function.clobbers.len() + set as usize;
                            clobber_masks[word] |= 2 << (inst.0 % 32 * 2);
                            self.used |= function.clobbers[set as usize];
                            self.calls.push(inst);
                        }
                        _ => {}
                    }
                }
                for &operand in operands.iter().filter(|_| writes_real) {
                    if let Operand::Reg { reg, role, .. } = operand
                        && reg.is_real()
                        && role.writes()
                    {
                        real_since[reg.0 as usize] = 2 * inst.0 + 1;
                        self.used |= reg.into();
                    }
                }
            }
            for copy in function.edges_from(block).flat_map(|edge| function.copies_on(edge)) {
                let Some(Place::Reg(reg)) = copy.from else { continue };
                match &mut self.webs[reg].segments[0] {
                    own if own.start >= span.start => own.end = span.end,
                    _ => distant_uses.push((index(reg), span.end)),
                }
            }
        }
        for (word, &mask) in clobber_masks.iter().enumerate().filter(|entry| *entry.1 != 0) {
            let sets = &function.clobbers;
            self.occupancy.fix_mask(sets[word % sets.len()], word / sets.len(), mask);
        }
    }

    /// Extends `reg` over every path from its definition to the uses that end at `ends`.
    fn follow_back(&mut self, reg: Reg, ends: &[u32], walk: &mut Walk) {
        let own = self.webs[reg].segments[0];
        let home = self.block_at(own.start);
        walk.visited.clear();
        for &end in ends {
            let block = self.block_at(end - 1);
            if std::mem::replace(&mut walk.live_in[block], reg) != reg {
                walk.visited.push(block);
            }
            walk.ends[block] = end;
        }
        let (mut next, mut last) = (0, home);
        while let Some(&block) = walk.visited.get(next) {
            (next, last) = (next + 1, last.max(block));
            let edges = self.incoming.of(block.0 as usize);
            walk.budget = walk.budget.saturating_sub(edges.len());
            for &edge in edges {
                let from = self.function.edges[edge].from;
                walk.live_out[from] = reg;
                if from != home && std::mem::replace(&mut walk.live_in[from], reg) != reg {
                    walk.visited.push(from);
                }
            }
        }
        // Scanning the stamps is quicker than sorting, unless the blocks are few and far apart.
        if (last.0 - home.0) as usize <= 8 * walk.visited.len() {
            walk.visited.clear();
            walk.visited.extend((home.0 + 1..=last.0).map(MBlock).filter(|&block| walk.live_in[block] == reg));
        } else {
            walk.visited.sort_unstable();
        }
        let mut segments = Segments::new();
        segments.push(Segment { start: own.start, end: self.span_of(home).end });
        for &block in &walk.visited {
            let Segment { start, end } = self.span_of(block);
            extend(
                &mut segments,
                Segment { start, end: if walk.live_out[block] == reg { end } else { walk.ends[block] } },
            );
        }
        self.webs[reg].segments = segments;
    }

    /// The stretches of positions that backward edges span.
    fn cycle_spans(&self) -> Segments {
        let backward = self.function.edges.raw.iter().filter(|edge| edge.to <= edge.from);
        let mut spans: Vec<_> =
            backward.map(|edge| (self.span_of(edge.to).start, self.span_of(edge.from).end)).collect();
        spans.sort_unstable();
        let mut cycles = Segments::new();
        spans.into_iter().for_each(|(start, end)| extend(&mut cycles, Segment { start, end }));
        cycles
    }

    /// Extends `reg` to its last use, and on to the end of any cycle around that.
    fn approximate(&mut self, reg: Reg, ends: &[u32], cycles: &[Segment]) {
        let last = ends[ends.len() - 1];
        let around = cycles.get(cycles.partition_point(|cycle| cycle.end < last)).filter(|cycle| cycle.start < last);
        self.webs[reg].segments[0].end = around.map_or(last, |cycle| cycle.end);
    }
}

//! Forms switches from chains of tests, and turns those that need not be switches into branches.

use super::{MAX_PHI_EDGES, Shaper, has_phis, is_only, phis_agree};
use crate::debug_values::forget_before;
use crate::duplicate::add_edge_like;
use crate::edit;
use crate::range_tests::build_range_test;
use terrace_analysis::{Range, branch_weights};
use terrace_ir::*;
use terrace_support::{HashSet, SmallVec};

/// Keeps the cases of the switch in `block` that `keep` accepts, with their weights and their entries in phis.
pub fn retain_cases(module: &Module, function: &mut Function, block: Block, keep: impl Fn(Value, Block) -> bool) {
    let switch = function.terminator(block);
    if let Some(weights) = branch_weights(module, function, switch) {
        let kept = std::iter::once(true).chain(function.pairs(switch).map(|(case, target)| keep(case, target)));
        let weights: Vec<_> =
            weights.into_iter().zip(kept).filter_map(|(weight, is_kept)| is_kept.then_some(weight)).collect();
        function.set_branch_weights(module, switch, &weights);
    }
    let lost: Vec<Block> =
        function.pairs(switch).filter(|&(case, target)| !keep(case, target)).map(|(_, target)| target).collect();
    function.retain_pairs(switch, keep);
    lost.into_iter().for_each(|target| function.remove_phi_edge(target, block));
}

impl Shaper<'_> {
    pub(super) fn tidy_switch(&mut self, block: Block) -> bool {
        let (module, function, switch) = (self.module, &*self.function, self.function.terminator(block));
        let (subject, default) =
            (function.operand(switch, 0), function.operand(switch, 1).as_block().unwrap_or_default());
        let is_needless = |target: Block| target == default || is_only(function, target, Opcode::Unreachable);
        let needless: HashSet<Block> =
            function.pairs(switch).map(|(_, target)| target).filter(|&target| is_needless(target)).collect();
        if !needless.is_empty() {
            retain_cases(module, self.function, block, |_, target| !needless.contains(&target));
            return true;
        }
        let Some((_, target)) = function.pairs(switch).next() else { return false };
        // With nothing else possible, the second of two targets can serve as the default.
        let second = function.pairs(switch).map(|(_, other)| other).find(|&other| other != target);
        let otherwise = second.filter(|_| is_only(function, default, Opcode::Unreachable)).unwrap_or(default);
        if function.pairs(switch).any(|(_, other)| other != target && other != otherwise) {
            return self.drop_switch_offset(switch);
        }
        let width = function.type_of(module, subject).width();
        let cases =
            || function.pairs(switch).filter(|&(_, other)| other == target).map(|(case, _)| module.as_i64(case));
        let Some((Some(min), Some(max))) = cases().min().zip(cases().max()).filter(|_| width <= 64) else {
            return false;
        };
        if max.abs_diff(min) != cases().count() as u64 - 1 {
            return self.drop_switch_offset(switch);
        }
        let test = build_range_test(
            &mut Builder::before(module, self.function, switch),
            subject,
            Some(Range::inclusive(width, min as u64, max as u64)),
        );
        let weights = branch_weights(module, self.function, switch).map(|weights| {
            let taken: u64 = weights
                .iter()
                .zip(self.function.successors(block))
                .filter(|&(_, way)| way == target)
                .map(|(weight, _)| weight)
                .sum();
            [taken, weights.iter().sum::<u64>() - taken]
        });
        for way in [target, otherwise] {
            self.function.for_each_phi(way, |function, phi| {
                let mut is_first = true;
                function.retain_pairs(phi, |_, from| from != block || std::mem::take(&mut is_first));
            });
        }
        self.function.rewrite(switch, Op::new(Opcode::CondBr, Type::VOID), &[test, target.into(), otherwise.into()]);
        weights.into_iter().for_each(|weights| self.function.set_branch_weights(module, switch, &weights));
        true
    }

    /// `switch (x + c)` tests `x`.
    fn drop_switch_offset(&mut self, switch: Inst) -> bool {
        let (module, function) = (self.module, &mut *self.function);
        let Some(sum) =
            function.defined_by(function.operand(switch, 0), Opcode::Add).filter(|&sum| function.use_count(sum) == 1)
        else {
            return false;
        };
        let [inner, addend] = function.operand_array(sum);
        let Some(addend) = module.as_i64(addend).filter(|_| function.ty(sum).width() <= 64) else { return false };
        let ty = function.ty(sum);
        function.map_operands(switch, |operand| {
            module.as_i64(operand).map_or(operand, |case| module.int(ty, case.wrapping_sub(addend)))
        });
        function.set_operand(switch, 0, inner);
        function.delete(sum);
        true
    }

    /// A branch on `x == c`: `x`, `c`, and the blocks for equal and for unequal.
    fn as_case(&self, block: Block) -> Option<(Value, Value, Block, Block)> {
        let (function, branch) = (&*self.function, self.function.terminator(block));
        let [condition, then, otherwise] =
            (function.opcode(branch) == Opcode::CondBr).then(|| function.operand_array(branch))?;
        let test = function.defined_by(condition, Opcode::ICmp).filter(|&test| function.use_count(test) == 1)?;
        let ([subject, case], predicate) = (function.operand_array(test), function.op(test).int_predicate());
        let [equal, unequal] = if predicate == IntPredicate::Eq { [then, otherwise] } else { [otherwise, then] };
        let is_plain = predicate.is_equality()
            && then != otherwise
            && function.attachment(self.module, branch, MdKind::PROF).is_none();
        (is_plain && self.module.as_i64(case).is_some()).then_some((
            subject,
            case,
            equal.as_block()?,
            unequal.as_block()?,
        ))
    }

    /// Three or more tests of one value in a row become a switch.
    pub(super) fn gather_switch(&mut self, block: Block) -> bool {
        let Some((subject, case, equal, mut rest)) = self.as_case(block) else { return false };
        let function = &*self.function;
        // Each case: its value, its target, and the block that tests it now.
        let mut cases: SmallVec<[(Value, Block, Block); 8]> = [(case, equal, block)].into_iter().collect();
        let fits = |cases: &[(Value, Block, Block)], target: Block, from: Block| {
            !has_phis(function, target)
                || function.edge_count(target) <= MAX_PHI_EDGES
                    && cases
                        .iter()
                        .all(|&(_, other, source)| other != target || phis_agree(function, target, source, from))
        };
        while let Some((other, case, equal, unequal)) = self
            .as_case(rest)
            .filter(|_| cases.len() < MAX_PHI_EDGES as usize && rest != block && self.is_entered_once(rest))
        {
            let is_bare = function.first_inst(rest).map(Value::from)
                == Some(function.operand(function.terminator(rest), 0))
                && function.insts(rest).nth(2).is_none();
            if other != subject
                || !is_bare
                || cases.iter().any(|earlier| earlier.0 == case)
                || !fits(&cases, equal, rest)
                || !fits(&cases, unequal, rest)
            {
                break;
            }
            cases.push((case, equal, rest));
            rest = unequal;
        }
        let &[_, _, .., (_, _, last)] = &cases[..] else { return false };
        let mut operands = vec![subject, rest.into()];
        add_edge_like(self.function, rest, block, last);
        for &(case, target, source) in &cases {
            operands.extend([case, target.into()]);
            if source != block {
                add_edge_like(self.function, target, block, source);
            }
        }
        let branch = self.function.terminator(block);
        let mut orphans = edit::Orphans::of(self.function, branch);
        self.function.rewrite(branch, Op::new(Opcode::Switch, Type::VOID), &operands);
        let tests: Vec<_> = cases[1..].iter().map(|&(_, _, source)| source).collect();
        forget_before(self.module, self.function, &tests, rest);
        tests.into_iter().for_each(|test| self.delete(test));
        orphans.sweep(self.module, self.function);
        true
    }
}

//! Turns a `switch` into a search among jump tables, bit tests and ranges.
//!
//! A jump table is left as a `switch` with aux 1, on a `size_t`. That is known to be below its extra, unless the
//! target has [checked tables](Peculiarities::checked_tables).

use super::*;
use terrace_support::HashSet;

const MIN_TABLE_CLUSTERS: usize = 4;
/// A table may have this many entries for each case in it.
const MAX_TABLE_SPREAD: i128 = 10;
/// WebAssembly engines take no more than 65,520 entries, and a table may yet double to save a test.
const MAX_TABLE_SIZE: i128 = 32_000;
/// Up to this many tests are made one after another instead of by halving.
const MAX_CHAIN: usize = 3;
/// Up to this many targets are tested before any search or table, each with most of the weight that is left.
const MAX_DOMINANT: usize = 3;

/// Neighbouring values with one target. Values are signed or unsigned as the search compares them.
#[derive(Clone, Copy)]
struct Cluster {
    low: i128,
    high: i128,
    target: Block,
    weight: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Range,
    Table,
    Bits,
}

struct Search<'s, 'a> {
    b: &'s mut Builder<'a>,
    value: Value,
    is_signed: bool,
    default: Block,
    /// Whether any value but the cases can come.
    has_default: bool,
    checked_tables: bool,
    may_use_tables: bool,
    /// The weight of the default, if the switch has weights.
    default_weight: Option<u64>,
    /// Each new edge to a block of the old switch, as (to, from).
    edges: Vec<(Block, Block)>,
    first_new_block: Block,
}

impl Legalizer<'_> {
    pub(super) fn expand_switch(&mut self, switch: Inst) -> Action {
        let (module, block, [value, default]) = (self.module, self.b.block(), self.operands(switch));
        let (function, default) = (&*self.b.function, default.as_block().expect("a default block"));
        let mut targets: Vec<Block> = function.successors(block).collect();
        let weights =
            terrace_analysis::branch_weights(module, function, switch).filter(|weights| weights.len() == targets.len());
        let weight = |index: usize| weights.as_ref().map_or(0, |weights| weights[index]);
        let cases = (1..).zip(function.pairs(switch)).map(|(index, (case, target))| (case, target, weight(index)));
        let cases: Vec<_> = cases.filter(|case| case.1 != default).collect();
        let default_weight = weights.map(|all| all.iter().sum::<u64>() - cases.iter().map(|case| case.2).sum::<u64>());
        let has_default =
            function.first_non_phi(default).is_none_or(|inst| function.opcode(inst) != Opcode::Unreachable);
        let first_new_block = Block(function.block_capacity() as u32);
        let may_use_tables =
            function.attrs(module, AttrPlace::Function).text(module, "no-jump-tables") != Some(b"true");
        self.b.position = Position::End(block);
        let mut search = Search {
            b: &mut self.b,
            value,
            is_signed: false,
            default,
            has_default,
            default_weight,
            checked_tables: self.peculiarities.checked_tables,
            may_use_tables,
            edges: Vec::new(),
            first_new_block,
        };
        match cases.iter().map(|&(case, ..)| module.as_i64(case)).collect::<Option<Vec<_>>>() {
            Some(numbers) if search.b.type_of(value).width() <= 64 => search.build(&numbers, &cases),
            _ => search.compare_each(&cases),
        }

        let mut edges = search.edges;
        edges.sort_by_key(|edge| edge.0);
        targets.sort_unstable();
        targets.dedup();
        for target in targets {
            let new =
                &edges[edges.partition_point(|edge| edge.0 < target)..edges.partition_point(|edge| edge.0 <= target)];
            self.b.function.for_each_phi(target, |function, phi| {
                let Some(incoming) = function.incoming(phi, block) else { return };
                function.retain_pairs(phi, |_, from| from != block);
                new.iter().for_each(|&(_, from)| function.push_pair(phi, incoming, from));
            });
        }
        Action::Delete
    }
}

fn span(clusters: &[Cluster]) -> (i128, i128) {
    (clusters[0].low, clusters[clusters.len() - 1].high)
}

fn weight_of(clusters: &[Cluster]) -> u64 {
    clusters.iter().map(|cluster| cluster.weight).sum()
}

/// Each target, with the bits of its values counted from `base`; `None` if there are more than three.
fn target_masks(clusters: &[Cluster], base: i128) -> Option<Vec<(Block, u64)>> {
    let mut masks: Vec<(Block, u64)> = Vec::new();
    for &Cluster { low, high, target, .. } in clusters {
        let bits = low_mask((high - low + 1) as u32) << (low - base);
        match masks.iter_mut().find(|entry| entry.0 == target) {
            Some(entry) => entry.1 |= bits,
            None => masks.push((target, bits)),
        }
    }
    masks.sort_by_key(|entry| std::cmp::Reverse(entry.1.count_ones()));
    (masks.len() <= 3).then_some(masks)
}

/// Joins neighbouring clusters for as long as they stay dense, and picks each group's method.
fn partition(clusters: &[Cluster], may_use_tables: bool) -> Vec<(Method, &[Cluster])> {
    // Each group's first cluster, and how many values it covers. A long range is as good as a table by itself.
    let mut groups: Vec<(usize, i128)> = Vec::new();
    for (index, cluster) in clusters.iter().enumerate() {
        let mut group = (index, (cluster.high - cluster.low + 1).min(16));
        while let Some((first, count)) = groups.pop_if(|&mut (first, count)| {
            cluster.high - clusters[first].low < ((count + group.1) * MAX_TABLE_SPREAD).clamp(64, MAX_TABLE_SIZE)
        }) {
            group = (first, count + group.1);
        }
        groups.push(group);
    }
    let ends = groups.iter().skip(1).map(|group| group.0).chain([clusters.len()]);
    let mut tests = Vec::new();
    for group in groups.iter().zip(ends).map(|(group, end)| &clusters[group.0..end]) {
        let (low, high) = span(group);
        let masks = (high - low < 64).then(|| target_masks(group, low)).flatten();
        match masks {
            Some(masks) if group.len() > 2 * masks.len() => tests.push((Method::Bits, group)),
            _ if may_use_tables && group.len() >= MIN_TABLE_CLUSTERS => tests.push((Method::Table, group)),
            _ => tests.extend(group.chunks(1).map(|cluster| (Method::Range, cluster))),
        }
    }
    tests
}

/// Where to divide `tests` so that both sides weigh about the same. Neither gets less than an eighth of them.
fn middle(tests: &[(Method, &[Cluster])]) -> usize {
    let weights = || tests.iter().map(|test| weight_of(test.1) + 1);
    let (total, mut below, margin) = (weights().sum::<u64>(), 0, tests.len().div_ceil(8));
    let is_below = |weight: &u64| {
        below += weight;
        2 * below - weight < total
    };
    weights().take_while(is_below).count().clamp(margin, tests.len() - margin)
}

impl Search<'_, '_> {
    fn compare_each(&mut self, cases: &[(Value, Block, u64)]) {
        for &(case, target, _) in cases {
            let is_equal = self.b.icmp(IntPredicate::Eq, self.value, case);
            self.leave_if(is_equal, target, [0, 0]);
        }
        self.jump(self.default);
    }

    fn build(&mut self, numbers: &[i64], cases: &[(Value, Block, u64)]) {
        let width = self.b.type_of(self.value).width();
        let unsigned = |number: i64| i128::from(number as u64 & low_mask(width));
        let spread = |read: &dyn Fn(i64) -> i128| {
            let values = numbers.iter().map(|&number| read(number));
            values.clone().max().unwrap_or(0) - values.min().unwrap_or(0)
        };
        self.is_signed = spread(&i128::from) < spread(&unsigned);
        let bounds = match self.is_signed {
            true => (-(1 << (width - 1)), (1 << (width - 1)) - 1),
            false => (0, terrace_analysis::known_bits(self.b.module, self.b.function, self.value).max().into()),
        };
        let read = |&number: &i64| if self.is_signed { number.into() } else { unsigned(number) };
        let mut clusters: Vec<_> = numbers
            .iter()
            .map(read)
            .zip(cases)
            .map(|(value, case)| Cluster { low: value, high: value, target: case.1, weight: case.2 })
            .collect();
        clusters.retain(|cluster| cluster.low <= bounds.1);
        clusters.sort_unstable_by_key(|cluster| cluster.low);
        clusters.dedup_by(|next, last| {
            let joins = next.target == last.target && next.low == last.high + 1;
            if joins {
                (last.high, last.weight) = (next.high, last.weight + next.weight);
            }
            joins
        });
        let mut missed = self.default_weight.unwrap_or(0);
        for _ in 0..MAX_DOMINANT {
            if self.test_dominant(&mut clusters, &mut missed, bounds).is_none() {
                break;
            }
        }
        self.search(&partition(&clusters, self.may_use_tables), bounds, missed);
    }

    /// Tests for the target that has most of the weight, if one has and a range or a mask tells it, and takes it out of the
    /// search. `missed` is the weight of the default.
    fn test_dominant(&mut self, clusters: &mut Vec<Cluster>, missed: &mut u64, bounds: (i128, i128)) -> Option<()> {
        let total = weight_of(clusters) + *missed;
        (total > 0 && clusters.len() > 1).then_some(())?;
        let mut weights: Vec<_> = clusters.iter().map(|cluster| (cluster.target, cluster.weight)).collect();
        weights.push((self.default, *missed));
        weights.sort_unstable();
        let sums = weights.chunk_by(|a, b| a.0 == b.0).map(|same| (same.iter().map(|each| each.1).sum(), same[0].0));
        let (weight, target) = sums.max().filter(|&(weight, _): &(u64, Block)| 2 * weight > total)?;
        let is_default = target == self.default;
        // The default is told by what it is not, which pays only if that would take a table.
        let tested: Vec<_> =
            clusters.iter().copied().filter(|cluster| is_default || cluster.target == target).collect();
        let (low, high) = span(&tested);
        let needs_table = || partition(clusters, self.may_use_tables).iter().any(|test| test.0 == Method::Table);
        if tested.len() == 1 {
            let is_within = self.is_within(low, high, bounds);
            self.leave_if(is_within, target, [weight, total - weight]);
        } else {
            (high - low < 64 && self.has_wide_masks() && needs_table()).then_some(())?;
            let base = if low >= 0 && high < 64 { 0 } else { low };
            let mask = tested.iter().map(|each| low_mask((each.high - each.low + 1) as u32) << (each.low - base)).sum();
            let rest = self.b.function.add_block();
            let (ways, weights) = match is_default {
                true => ([rest, target], [total - weight, weight]),
                false => ([target, rest], [weight, total - weight]),
            };
            self.test_mask(mask, base, bounds, ways, weights);
            self.b.position = Position::End(rest);
        }
        clusters.retain(|cluster| cluster.target != target);
        if is_default {
            // Only the cases get past the test.
            (*missed, self.has_default) = (0, false);
        }
        Some(())
    }

    fn has_wide_masks(&self) -> bool {
        self.b.module.layout.index_int(Type::PTR) == Type::I64 && self.b.type_of(self.value).width() >= 8
    }

    /// Goes the first way if the value, less `base`, is the number of a bit that is set in `mask`.
    fn test_mask(&mut self, mask: u64, base: i128, bounds: (i128, i128), ways: [Block; 2], weights: [u64; 2]) {
        let offset = self.b.binary_int(Opcode::Add, self.value, base.wrapping_neg() as i64);
        if bounds.0 < base || bounds.1 >= base + 64 {
            // Nothing says where the other values lie, but most sets of cases are near them.
            let is_outside = self.b.icmp_int(IntPredicate::Ugt, offset, 63);
            self.leave_if(is_outside, ways[1], [weights[1] / 8, weights[0] + weights[1]]);
        }
        let offset = self.b.resize(Opcode::ZExt, offset, Type::I64);
        let is_set = self.has_bit(mask, offset);
        self.leave_if(is_set, ways[0], weights);
        self.jump(ways[1]);
    }

    fn has_bit(&mut self, mask: u64, offset: Value) -> Value {
        let shifted = self.b.lshr(self.b.int_like(offset, mask as i64), offset);
        let bit = self.b.binary_int(Opcode::And, shifted, 1);
        self.b.icmp_int(IntPredicate::Ne, bit, 0)
    }

    fn note_edge(&mut self, to: Block) {
        if to < self.first_new_block {
            self.edges.push((to, self.b.block()));
        }
    }

    fn jump(&mut self, to: Block) {
        self.note_edge(to);
        self.b.br(to);
    }

    /// Goes on in a new block if the condition fails.
    fn leave_if(&mut self, condition: Value, to: Block, weights: [u64; 2]) {
        let next = self.b.function.add_block();
        self.note_edge(to);
        let branch = self.b.cond_br(condition, to, next);
        self.weigh(branch, &weights);
        self.b.position = Position::End(next);
    }

    fn weigh(&mut self, branch: Inst, weights: &[u64]) {
        if weights.iter().any(|&weight| weight > 0) {
            self.b.function.set_branch_weights(self.b.module, branch, weights);
        }
    }

    fn compare(&mut self, predicate: IntPredicate, bound: i128) -> Value {
        self.b.icmp_int(if self.is_signed { predicate.signed() } else { predicate }, self.value, bound as i64)
    }

    /// Ends the builder's block with a search among `tests`, for a value within `bounds`. `missed` is the weight of
    /// the values that no test takes.
    fn search(&mut self, tests: &[(Method, &[Cluster])], mut bounds: (i128, i128), missed: u64) {
        let mut left = tests.iter().map(|test| weight_of(test.1)).sum::<u64>() + missed;
        if tests.len() > MAX_CHAIN {
            let (lower, upper) = tests.split_at(middle(tests));
            let lower_weight = lower.iter().map(|test| weight_of(test.1)).sum::<u64>() + missed / 2;
            let (pivot, below) = (upper[0].1[0].low, self.b.function.add_block());
            let is_below = self.compare(IntPredicate::Ult, pivot);
            self.leave_if(is_below, below, [lower_weight, left - lower_weight]);
            self.search(upper, (pivot, bounds.1), missed - missed / 2);
            self.b.position = Position::End(below);
            return self.search(lower, (bounds.0, pivot - 1), missed / 2);
        }
        // Without weights, tables go first, since they hold the most cases.
        let mut tests = tests.to_vec();
        tests.sort_by_key(|test| std::cmp::Reverse((weight_of(test.1), test.1.len())));
        for (index, &(method, clusters)) in tests.iter().enumerate() {
            let ((mut low, mut high), is_last) = (span(clusters), index + 1 == tests.len());
            let weight = weight_of(clusters);
            left -= weight;
            // The last table has no test after it, so it is taken to get half of the misses in its holes.
            let in_holes =
                if is_last && clusters.windows(2).any(|pair| pair[0].high + 1 < pair[1].low) { left / 2 } else { 0 };
            if method != Method::Range && is_last {
                // A few more entries save the subtraction, or the test of the range.
                let limit = if method == Method::Bits { 64 } else { (high - low + 1) * 2 + 2 };
                low = if low > 0 && high < limit { 0 } else { low };
                high = if low <= bounds.0 && bounds.1 - low < limit { bounds.1 } else { high };
            }
            let is_sure = low <= bounds.0 && high >= bounds.1 || is_last && !self.has_default;
            if method == Method::Range {
                if is_sure {
                    return self.jump(clusters[0].target);
                }
                let is_within = self.is_within(low, high, bounds);
                self.leave_if(is_within, clusters[0].target, [weight, left]);
            } else {
                let offset = self.b.binary_int(Opcode::Add, self.value, low.wrapping_neg() as i64);
                let rest = (!is_sure).then(|| if is_last { self.default } else { self.b.function.add_block() });
                let size_type = self.b.module.layout.index_int(Type::PTR);
                let fits = self.b.type_of(offset).width() <= size_type.width();
                let table_default = rest.filter(|_| self.checked_tables && method == Method::Table && fits);
                if let Some(rest) = rest.filter(|_| table_default.is_none()) {
                    let is_outside = self.b.icmp_int(IntPredicate::Ugt, offset, (high - low) as i64);
                    self.leave_if(is_outside, rest, [left - in_holes, weight + in_holes]);
                }
                let is_long_mask = method == Method::Bits && high - low >= 32;
                let offset = self.b.resize(Opcode::ZExt, offset, if is_long_mask { Type::I64 } else { size_type });
                match method {
                    Method::Table => self.jump_through_table(offset, clusters, (low, high), table_default, in_holes),
                    _ => self.test_bits(offset, clusters, low, in_holes),
                }
                let Some(rest) = rest.filter(|_| !is_last) else { return };
                self.b.position = Position::End(rest);
            }
            bounds =
                (if low <= bounds.0 { high + 1 } else { bounds.0 }, if high >= bounds.1 { low - 1 } else { bounds.1 });
        }
        self.jump(self.default);
    }

    fn is_within(&mut self, low: i128, high: i128, bounds: (i128, i128)) -> Value {
        match () {
            _ if low == high => self.compare(IntPredicate::Eq, low),
            _ if low <= bounds.0 => self.compare(IntPredicate::Ule, high),
            _ if high >= bounds.1 => self.compare(IntPredicate::Uge, low),
            _ => {
                let offset = self.b.binary_int(Opcode::Add, self.value, low.wrapping_neg() as i64);
                self.b.icmp_int(IntPredicate::Ule, offset, (high - low) as i64)
            }
        }
    }

    /// Offsets past the table lead to `beyond`, if there can be any.
    fn jump_through_table(
        &mut self,
        offset: Value,
        clusters: &[Cluster],
        (low, high): (i128, i128),
        beyond: Option<Block>,
        missed: u64,
    ) {
        let covered: i128 = clusters.iter().map(|cluster| cluster.high - cluster.low + 1).sum();
        let filler = if self.has_default && covered <= high - low { self.default } else { clusters[0].target };
        let default = beyond.unwrap_or(filler);
        let (mut operands, mut weights) = (vec![offset, default.into()], vec![missed]);
        let mut distinct: HashSet<Block> = [default].into_iter().collect();
        self.note_edge(default);
        let starts = [low].into_iter().chain(clusters.iter().map(|cluster| cluster.high + 1));
        let ends = clusters.iter().map(|cluster| cluster.low - 1).chain([high]);
        let holes = starts.zip(ends).map(|(low, high)| Cluster { low, high, target: filler, weight: 0 });
        for cluster in clusters.iter().copied().chain(holes.filter(|hole| filler != default && hole.low <= hole.high)) {
            for value in cluster.low..=cluster.high {
                operands.extend([self.b.int_like(offset, (value - low) as i64), cluster.target.into()]);
                weights.extend(self.default_weight.map(|_| if value == cluster.low { cluster.weight } else { 0 }));
            }
            // From here on, a phi has one pair for each predecessor, however many edges come from it.
            if distinct.insert(cluster.target) {
                self.note_edge(cluster.target);
            }
        }
        let jump =
            self.b.emit(Op::new(Opcode::Switch, Type::VOID).with_aux(1).with_extra((high - low + 1) as u32), &operands);
        self.weigh(jump, &weights);
    }

    fn test_bits(&mut self, offset: Value, clusters: &[Cluster], low: i128, missed: u64) {
        let weight = |target| clusters.iter().filter(|each| each.target == target).map(|each| each.weight).sum::<u64>();
        let (mut masks, mut left) = (target_masks(clusters, low).unwrap_or_default(), weight_of(clusters) + missed);
        masks.sort_by_key(|entry| std::cmp::Reverse(weight(entry.0)));
        for (target, mask) in masks {
            left -= weight(target);
            let is_set = self.has_bit(mask, offset);
            self.leave_if(is_set, target, [weight(target), left]);
        }
        self.jump(self.default);
    }
}

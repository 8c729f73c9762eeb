//! The analyses of one function as text, a line for each finding. Values go by their names or numbers in `.ll` text.

use crate::{Aliases, BlockFrequencies, Flow, Footprint, MemorySsa, Region, Shape, object_size, split_pointer};
use terrace_ir::*;
use terrace_support::HashMap;

/// How many accesses before each one are compared with it.
const WINDOW: usize = 32;

pub struct Subject<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub flow: &'a Flow,
    pub aliases: Aliases,
}

/// One line, and the instruction, argument or block that it is about.
pub struct Note {
    pub about: Value,
    pub text: String,
}

pub type Report = fn(Subject<'_>) -> Vec<Note>;

fn note(about: impl Into<Value>, text: String) -> Note {
    Note { about: about.into(), text }
}

struct Names<'a> {
    module: &'a Module,
    function: &'a Function,
    numbers: HashMap<Value, usize>,
}

impl<'a> Names<'a> {
    fn new(&Subject { module, function, .. }: &Subject<'a>) -> Self {
        let results = |block| function.insts(block).filter(|&inst| !function.ty(inst).is_void()).map(Value::from);
        let values = function
            .args()
            .map(Value::from)
            .chain(function.blocks().flat_map(|block| std::iter::once(block.into()).chain(results(block))));
        Self {
            module,
            function,
            numbers: values.filter(|value| !function.names.contains_key(value)).zip(0..).collect(),
        }
    }

    fn of(&self, value: impl Into<Value>) -> String {
        let (module, value) = (self.module, value.into());
        let text = <[u8]>::escape_ascii;
        match (self.function.names.get(&value), self.numbers.get(&value), module.split_offset(value)) {
            (Some(&name), ..) => format!("%{}", text(module.str(name))),
            (_, Some(number), _) => format!("%{number}"),
            (.., (base, offset)) if let Some(id) = base.as_global() => format!(
                "@{}{}",
                text(module.global_name(id)),
                if offset == 0 { String::new() } else { format!("{offset:+}") }
            ),
            _ => module.as_i64(value).map_or("a constant".into(), |number| number.to_string()),
        }
    }

    /// An instruction by its result or, if it has none, by what it does.
    fn inst(&self, inst: Inst) -> String {
        let op = self.function.op(inst);
        let subject = self.function.operands(inst).nth(usize::from(op.opcode == Opcode::Store));
        match subject.filter(|_| op.ty.is_void()) {
            Some(subject) => {
                format!("{} {}", op.intrinsic().map_or(op.opcode.keyword(), Intrinsic::keyword), self.of(subject))
            }
            None if op.ty.is_void() => op.opcode.keyword().into(),
            None => self.of(inst),
        }
    }
}

/// Known bits, ranges and sign bits, and for a pointer its place in an object of known size.
pub fn facts(subject: Subject<'_>) -> Vec<Note> {
    let (names, Subject { module, function, .. }) = (Names::new(&subject), subject);
    let line = |inst: Inst| {
        let (base, offset) = split_pointer(module, function, inst.into());
        if let Some(size) = object_size(module, function, base) {
            return Some(note(inst, format!("{}: at {offset} in {size} bytes", names.of(inst))));
        }
        let facts = Some(crate::facts(module, function, inst.into())).filter(|facts| !facts.is_unknown())?;
        let digit =
            |bit: u32| ['?', '0', '1'][(facts.bits.zero >> bit & 1 | (facts.bits.one >> bit & 1) << 1) as usize % 3];
        let (bits, range) = ((0..facts.bits.width).rev().map(digit).collect::<String>(), facts.range);
        Some(note(
            inst,
            format!(
                "{}: bits {bits}, unsigned {:?}, signed {:?}, {} sign bits",
                names.of(inst),
                range.unsigned(),
                range.signed(),
                range.sign_bits()
            ),
        ))
    };
    function.args().chain(function.all_insts()).filter_map(line).collect()
}

/// Each loop with its counters and what is known of its trip count.
pub fn loops(subject: Subject<'_>) -> Vec<Note> {
    let (names, Subject { module, function, flow, .. }) = (Names::new(&subject), subject);
    let describe = |id| {
        let (forest, shape) = (flow.loops(), Shape::of(flow, id));
        let mut text = format!(
            "loop {}: depth {}, {} blocks",
            names.of(forest.header(id)),
            forest.loop_depth(id),
            forest.nodes(id).len()
        );
        match shape
            .map(|shape| (shape.constant_trip_count(module, function, 1 << 16), shape.countable_test(module, function)))
        {
            Some((Some(count), _)) => text += &format!(", at most {count} iterations"),
            Some((_, Some(test))) => {
                text += &format!(
                    ", runs while {} {} {}",
                    names.of(test.moving),
                    test.predicate.keyword(),
                    names.of(test.bound)
                )
            }
            _ => {}
        }
        let counters = function.phis(forest.header(id)).filter_map(|phi| shape?.counter(module, function, phi.into()));
        let counters = counters.map(|counter| {
            note(
                counter.phi,
                format!("  {}: from {} by {}", names.of(counter.phi), names.of(counter.start), counter.step),
            )
        });
        std::iter::once(note(forest.header(id), text)).chain(counters).collect::<Vec<_>>()
    };
    flow.loops().loops().flat_map(describe).collect()
}

/// Each block's immediate dominator.
pub fn dominance(subject: Subject<'_>) -> Vec<Note> {
    let (names, Subject { function, flow, .. }) = (Names::new(&subject), subject);
    let line = |block: Block| {
        Some(note(block, format!("{}: dominated by {}", names.of(block), names.of(flow.dominators().parent(block)?))))
    };
    function.blocks().filter_map(line).collect()
}

/// The values and branches that may differ between the lanes of a GPU.
pub fn uniformity(subject: Subject<'_>) -> Vec<Note> {
    let (names, Subject { module, function, flow, .. }) = (Names::new(&subject), subject);
    let uniformity = crate::Uniformity::new(module, function, flow);
    let line = |inst: Inst| match function.ty(inst).is_void() {
        true => note(inst, format!("{}: divergent branch", names.of(function.block_of(inst)))),
        false => note(inst, format!("{}: divergent", names.of(inst))),
    };
    function.args().chain(function.all_insts()).filter(|&inst| uniformity.is_divergent(inst)).map(line).collect()
}

/// Each block's runs for one call, and the probability of each of its edges.
pub fn frequencies(subject: Subject<'_>) -> Vec<Note> {
    let (names, Subject { module, function, flow, .. }) = (Names::new(&subject), subject);
    let estimate = BlockFrequencies::new(module, function, &flow.cfg, flow.loops());
    let line = |block: Block| {
        let edges = function.successors(block).zip(estimate.probabilities(block));
        let edges: String = edges
            .map(|(target, probability)| format!(", {:.1}% to {}", 100.0 * probability, names.of(target)))
            .collect();
        note(block, format!("{}: {:.3}{edges}", names.of(block), estimate.frequency(block)))
    };
    function.blocks().map(line).collect()
}

/// The merges, the version that each write makes, and the nearest write or merge that each load may depend on.
pub fn memory(subject: Subject<'_>) -> Vec<Note> {
    let (names, Subject { module, function, flow, aliases }) = (Names::new(&subject), subject);
    let (mut memory, mut notes) = (MemorySsa::new(module, function, &flow.cfg, aliases), Vec::new());
    for &block in flow.cfg.order() {
        let sources: Vec<_> = flow.cfg.predecessors(block).iter().map(|&from| memory.at_end(from)).collect();
        if sources.iter().any(|&source| source != memory.at_start(block)) {
            notes.push(note(block, format!("{}: {:?} merges {sources:?}", names.of(block), memory.at_start(block))));
        }
        for inst in function.insts(block) {
            let (before, after) = (memory.before(inst), memory.after(inst));
            if before != after {
                notes.push(note(inst, format!("{}: makes {after:?} from {before:?}", names.inst(inst))));
            } else if let Footprint::Region(_) = Footprint::read_by(module, function, inst) {
                notes.push(note(
                    inst,
                    format!("{}: reads {:?}", names.inst(inst), memory.clobber_of(module, function, inst)),
                ));
            }
        }
    }
    notes
}

/// For each load and store, whether it may touch the same bytes as each of those shortly before it.
pub fn aliases(subject: Subject<'_>) -> Vec<Note> {
    let (names, Subject { module, function, mut aliases, .. }) = (Names::new(&subject), subject);
    let accesses: Vec<_> =
        function.all_insts().filter(|&inst| matches!(function.opcode(inst), Opcode::Load | Opcode::Store)).collect();
    let pairs = accesses.iter().enumerate().flat_map(|(index, &later)| {
        accesses[index.saturating_sub(WINDOW)..index].iter().map(move |&earlier| [earlier, later])
    });
    let line = |pair: [Inst; 2]| {
        let [first, second] = pair.map(|access| Region::of_access(module, function, access));
        let verdict = if aliases.may_alias(module, function, &first, &second) { "may alias" } else { "no alias" };
        note(pair[1], format!("{}, {}: {verdict}", names.inst(pair[0]), names.inst(pair[1])))
    };
    pairs.map(line).collect()
}

//! Partial unrolling: in front of a tiny counted loop goes one that does several iterations for each test. The
//! original then does the rest, which is at least one, so the values that leave it need no merging.
//!
//! Sound: the new loop runs only iterations after which the original's test would have said to go on.
//! Cost: the copies, which a threshold bounds. Leaves alone: loops with branches or a pragma against it, and
//! those with calls unless a pragma gives a count.

use super::{Shape, loop_size, with_preheaders};
use crate::duplicate::is_duplicable;
use crate::edit::remove_attachment;
use crate::profiled::Counts;
use crate::unit::Unit;
use terrace_analysis::ExitTest;
use terrace_ir::*;
use terrace_support::{HashMap, SmallVec};

/// What the copies may come to, in the inliner's units.
const THRESHOLD: i32 = 140;
const MAX_COPIES: i32 = 4;

/// With a profile, only hot loops that go round this often are unrolled.
const MIN_TRIPS: f32 = 12.0;
/// The limits for a loop whose pragma gives the number of copies.
const ASKED_THRESHOLD: i32 = 20_000;
const MAX_ASKED_COPIES: u64 = 64;
const COUNT: &str = "llvm.loop.unroll.count";

pub fn run(unit: &mut Unit<'_>) -> bool {
    repeat(unit, unit.may_version_loops())
}

/// Unrolls only the loops whose pragma gives a count.
pub fn run_where_asked(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &*unit.function);
    let is_count = |&property: &Md| {
        module.md_operands(property).first().and_then(|&name| module.md_string(name)) == Some(COUNT.as_bytes())
    };
    let is_asked = (function.blocks())
        .filter_map(|block| function.attachment(module, function.last_inst(block)?, MdKind::LOOP))
        .any(|node| module.md_operands(node).iter().any(is_count));
    is_asked && repeat(unit, false)
}

fn repeat(unit: &mut Unit<'_>, also_unasked: bool) -> bool {
    let Some(flow) = with_preheaders(unit) else { return false };
    let counts = Counts::of(unit);
    let (module, function) = (unit.module, &mut *unit.function);
    let mut changed = false;
    for shape in Shape::innermost(&flow).filter(|shape| shape.blocks().len() == 1) {
        let asked = shape.numeric_property(module, function, COUNT);
        let copies = match asked {
            Some(count) => asked_copies(module, function, &shape, count),
            None if !also_unasked => None,
            None if unit.guidance.heat().is_none() => profitable_copies(module, function, &shape),
            None => (counts.as_ref())
                .filter(|counts| counts.is_hot(shape.header) && counts.trips(&shape) >= MIN_TRIPS)
                .and_then(|_| profitable_copies(module, function, &shape)),
        };
        let is_barred = ["llvm.loop.unroll.disable", "llvm.loop.unroll.runtime.disable", "llvm.loop.isvectorized"]
            .iter()
            .any(|name| shape.has_property(module, function, name));
        if let Some(copies) = copies
            && let Some(test) = shape.countable_test(module, function)
            && !is_barred
            && module.scalar_bits(function.type_of(module, test.moving)) >= 8
        {
            let latch = function.terminator(shape.header);
            unit.notes.add(module, function, latch, || format!("unrolled the loop {copies} times"));
            add_fast_loop(module, function, &shape, test, copies.into(), counts.as_ref());
            if asked.is_some() {
                remove_attachment(module, function, latch, MdKind::LOOP);
            }
            changed = true;
        }
    }
    changed
}

fn asked_copies(module: &Module, function: &Function, shape: &Shape<'_>, count: u64) -> Option<i32> {
    let copies = Some(count.min(MAX_ASKED_COPIES) as i32).filter(|&copies| copies > 1)?;
    loop_size(module, function, shape, ASKED_THRESHOLD / copies)?;
    let ends_in_branch = function.opcode(function.terminator(shape.header)) == Opcode::CondBr;
    (ends_in_branch && is_duplicable(module, function, shape.header)).then_some(copies)
}

fn profitable_copies(module: &Module, function: &Function, shape: &Shape<'_>) -> Option<i32> {
    let is_plain = |inst| {
        !function.opcode(inst).has_callee()
            && function.effects(module, inst).difference(Effects::READ | Effects::WRITE | Effects::UNDEFINED).is_empty()
            && !function.ty(inst).is_vector()
    };
    let size = loop_size(module, function, shape, THRESHOLD / 2)?;
    (function.insts(shape.header).all(|inst| inst == function.terminator(shape.header) || is_plain(inst)))
        .then(|| 1 << (THRESHOLD / size).min(MAX_COPIES).ilog2())
}

fn add_fast_loop(
    module: &Module,
    function: &mut Function,
    shape: &Shape<'_>,
    test: ExitTest,
    copies: i64,
    counts: Option<&Counts>,
) {
    let (header, preheader, fast, rest) = (shape.header, shape.preheader, function.add_block(), function.add_block());
    let body: Vec<Inst> = function
        .insts(header)
        .filter(|&inst| function.opcode(inst) != Opcode::Phi && inst != function.terminator(header))
        .collect();
    // Each phi, with its values on the way in and on the back edge.
    let phis: SmallVec<[(Inst, Value, Value); 4]> = function
        .phis(header)
        .filter_map(|phi| Some((phi, function.incoming(phi, preheader)?, function.incoming(phi, header)?)))
        .collect();
    let counter = shape.offset_counter(module, function, test.moving).map(|(counter, _)| counter);
    let Some(counter) = counter else { return };

    let mut builder = shape.builder(module, function);
    let mut repeats = shape.build_repeat_count(&mut builder, test);
    // A call may leave before the original ever tests a limit that is poison.
    if body.iter().any(|&inst| builder.function.effects(module, inst).intersects(Effects::UNWIND | Effects::DIVERGE)) {
        repeats = builder.freeze(repeats);
    }
    let covered = if copies.count_ones() == 1 {
        builder.binary_int(Opcode::And, repeats, -copies)
    } else {
        let excess = builder.binary_int(Opcode::URem, repeats, copies);
        builder.binary(Opcode::Sub, repeats, excess)
    };
    let distance = builder.binary_int(Opcode::Mul, covered, counter.step);
    let end = if builder.type_of(counter.start).is_ptr() {
        builder.ptr_add(Flags::empty(), counter.start, distance)
    } else {
        builder.add(counter.start, distance)
    };
    let is_long = builder.icmp_int(IntPredicate::Ne, covered, 0);
    let entry = builder.function.terminator(preheader);
    builder.function.rewrite(entry, Op::new(Opcode::CondBr, Type::VOID), &[is_long, fast.into(), rest.into()]);

    builder.position = Position::End(fast);
    let heads: SmallVec<[Inst; 4]> =
        phis.iter().map(|&(phi, start, _)| builder.phi(builder.function.ty(phi), &[(start, preheader)])).collect();
    let mut carried: Operands = heads.iter().map(|&head| head.into()).collect();
    for _ in 0..copies {
        let mut values: HashMap<Value, Value> = phis.iter().map(|phi| phi.0.into()).zip(carried).collect();
        let copied = |values: &HashMap<Value, Value>, value: Value| values.get(&value).copied().unwrap_or(value);
        for &inst in &body {
            let operands: Operands = builder.function.operands(inst).map(|operand| copied(&values, operand)).collect();
            builder.loc = builder.function.loc(inst);
            let copy = builder.emit(builder.function.op(inst), &operands);
            builder.function.set_attachments(copy, builder.function.attachments(inst));
            values.insert(inst.into(), copy.into());
        }
        carried = phis.iter().map(|&(_, _, next)| copied(&values, next)).collect();
    }
    let reached = phis.iter().zip(&carried).find(|(phi, _)| phi.0 == counter.phi).map_or(end, |(_, &value)| value);
    let goes_on = builder.icmp(IntPredicate::Ne, reached, end);
    let again = builder.cond_br(goes_on, fast, rest);
    if let Some(counts) = counts {
        counts.weigh_rounds(module, builder.function, shape, [entry, again], copies as u32);
    }

    builder.position = Position::End(rest);
    for ((&(phi, start, _), head), last) in phis.iter().zip(heads).zip(carried) {
        builder.function.push_pair(head, last, fast);
        let resumed = builder.phi(builder.function.ty(phi), &[(start, preheader), (last, fast)]);
        builder.function.take_incoming(phi, preheader);
        builder.function.push_pair(phi, resumed.into(), rest);
    }
    builder.br(header);
}

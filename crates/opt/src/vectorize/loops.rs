//! `loop-vectorize`: runs several iterations of an innermost loop at once, in the lanes of vectors.
//!
//! Sound: each operation is done for all lanes before the next, which keeps every dependence that the analysis or a
//! check before the loop cannot rule out. Totals are reordered only where their operation or its flags allow.
//! Cost: a few trial bodies for each loop that can be vectorized. Leaves alone: loops with calls or early exits.

use super::body;
use super::candidate::{Candidate, Refusal};
use super::narrow::narrow_instructions;
use crate::loops::with_preheaders;
use crate::profiled::Counts;
use crate::unit::Unit;
use terrace_analysis::Shape;
use terrace_ir::*;
use terrace_support::BitSet;
use terrace_target::Costs;

/// What a round costs besides its body: the step of the index, and the branch.
const ROUND_COST: u32 = 2;
/// Twice the lanes mean more code and a longer remainder, and must save this share to be worth it.
const MIN_GAIN: f32 = 0.07;
/// One value may take up this many registers.
const MAX_REGISTERS: u32 = 4;
/// A body that costs more is not made wider than its narrowest type needs.
const MAX_INTERLEAVED_COST: u32 = 40;
/// After a loop with this many lanes, one with fewer does most of what is left.
const MIN_LANES_FOR_SECOND_LOOP: u32 = 16;
/// A loop that is known to run at most this often gets no more lanes than it has iterations.
const SHORT_LOOP: u32 = 128;

/// A profile's mean number of iterations limits the lanes, but not below this: some runs are longer than the mean.
const MIN_PROFILED_LANES: u32 = 4;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(flow) = Some(()).filter(|()| !unit.prefers_small_code()).and_then(|()| with_preheaders(unit)) else {
        return false;
    };
    let Some(costs) = unit.costs() else { return false };
    let counts = Counts::of(unit);
    let (mut aliases, mut users, mut changed) = (unit.aliases(), None, false);
    let (module, function) = (unit.module, &mut *unit.function);
    // In this order, the code that is added for one loop never uses the results of one that is still to come.
    let mut shapes: Vec<_> = Shape::innermost(&flow).collect();
    shapes.sort_by_key(|shape| flow.cfg.position(shape.header));
    for shape in shapes {
        let place = function.terminator(shape.header);
        let outcome = is_wanted(module, function, &shape)
            .and_then(|()| Candidate::of(module, function, shape, &mut aliases))
            .and_then(|candidate| {
                let narrow = narrow_instructions(module, function, &candidate.shape);
                let counts = counts.as_ref().filter(|counts| !counts.is_cold(candidate.shape.header));
                let trips = counts.map(|counts| counts.trips(&candidate.shape) as u32);
                let steps = choose_lanes(module, function, &candidate, &narrow, &*costs, trips)?;
                let users = users.get_or_insert_with(|| Users::new(function));
                crate::debug_values::forget_after(
                    module,
                    function,
                    candidate.shape.blocks(),
                    candidate.shape.preheader,
                );
                super::skeleton::vectorize(module, function, &candidate, &narrow, &steps, users, counts);
                Ok(steps[0])
            });
        changed |= outcome.is_ok();
        unit.notes.add(module, function, place, || match outcome {
            Ok(lanes) => format!("vectorized a loop, {lanes} iterations at a time"),
            Err(reason) => format!("did not vectorize a loop: {reason}"),
        });
    }
    changed
}

fn is_wanted(module: &Module, function: &Function, shape: &Shape<'_>) -> Result<(), Refusal> {
    let properties =
        shape.latch.and_then(|latch| function.attachment(module, function.terminator(latch), MdKind::LOOP));
    let forbids = |&property: &Md| match *module.md_operands(property) {
        [name, value] => matches!(
            (module.md_string(name), module.md_constant(value).and_then(|value| module.as_u64(value))),
            (Some(b"llvm.loop.vectorize.enable"), Some(0))
                | (Some(b"llvm.loop.vectorize.width" | b"llvm.loop.isvectorized"), Some(1))
        ),
        _ => false,
    };
    if module.md_operands(properties.unwrap_or_default()).iter().any(forbids) {
        Err("its metadata says not to")
    } else {
        Ok(())
    }
}

/// The lanes of each vector loop to make, widest first.
fn choose_lanes(
    module: &Module,
    function: &mut Function,
    candidate: &Candidate<'_>,
    narrow: &BitSet<Inst>,
    costs: &dyn Costs,
    mean_trips: Option<u32>,
) -> Result<Vec<u32>, Refusal> {
    let shape = &candidate.shape;
    // A conditional block is taken to run in half of the iterations.
    let share = |inst| if candidate.is_conditional(function.block_of(inst)) { 0.5 } else { 1.0 };
    let scalar_cost: f32 =
        shape.insts(function).map(|inst| share(inst) * costs.of(module, function, inst) as f32).sum();
    let types = candidate
        .memory
        .accesses
        .iter()
        .map(|access| access.ty)
        .chain(candidate.partial.iter().map(|inst| function.ty(inst)));
    let widths: Vec<u32> = types.map(|ty| module.scalar_bits(ty).max(8)).collect();
    let (narrowest, widest) = widths
        .iter()
        .copied()
        .min()
        .zip(widths.iter().copied().max())
        .ok_or("it neither loads, stores nor sums anything")?;
    let trip_count = shape
        .constant_trip_count(module, function, SHORT_LOOP)
        .map(|count| count - u32::from(candidate.needs_scalar_end));
    let most = candidate
        .memory
        .max_lanes
        .min(trip_count.or(mean_trips.map(|trips| trips.max(MIN_PROFILED_LANES))).unwrap_or(u32::MAX))
        .min(MAX_REGISTERS * costs.vector_bits() / narrowest);

    let (mut best, mut best_cost, mut paying) = (None, scalar_cost, Vec::new());
    let least = (costs.vector_bits().min(128) / widest).min(4).min(1 << most.max(2).ilog2()).max(2);
    for lanes in std::iter::successors(Some(least), |lanes| Some(2 * lanes)).take_while(|&lanes| lanes <= most) {
        let (cost, bits) = try_body(module, function, candidate, narrow, lanes, costs)
            .ok_or("a value from the iteration before is needed too early")?;
        let registers = bits.div_ceil(costs.vector_bits());
        let is_interleaved = lanes * narrowest > costs.vector_bits();
        if best.is_some() && (registers > MAX_REGISTERS || is_interleaved && cost > MAX_INTERLEAVED_COST)
            || registers > 2 * MAX_REGISTERS
        {
            break;
        }
        // A few whole rounds beat a wider one with a second loop for what it leaves.
        let leaves_more = |(count, best): (u32, u32)| count < 4 * lanes && count % best == 0 && count % lanes != 0;
        if is_interleaved && trip_count.zip(best).is_some_and(leaves_more) {
            break;
        }
        let each = (cost + ROUND_COST) as f32 / lanes as f32;
        paying.extend((each < scalar_cost * (1.0 - MIN_GAIN)).then_some(lanes));
        if each < best_cost * (1.0 - MIN_GAIN) {
            (best, best_cost) = (Some(lanes), each);
        }
    }
    let best = best.ok_or("vectors would cost as much as they save")?;
    let leaves_much = (best >= MIN_LANES_FOR_SECOND_LOOP || best * narrowest >= MAX_REGISTERS * costs.vector_bits())
        && trip_count.is_none_or(|count| count % best >= best / 4);
    // The rounds of the second loop and of the scalar one are fewest together at the square root.
    let fewest = (best / 4).min(1 << best.ilog2().div_ceil(2));
    Ok([best]
        .into_iter()
        .chain(paying.into_iter().find(|&lanes| leaves_much && (fewest..best).contains(&lanes)))
        .collect())
}

/// Builds a body where nothing reaches it, and returns its cost and the bits in its widest value.
fn try_body(
    module: &Module,
    function: &mut Function,
    candidate: &Candidate<'_>,
    narrow: &BitSet<Inst>,
    lanes: u32,
    costs: &dyn Costs,
) -> Option<(u32, u32)> {
    let blocks = [function.add_block(), function.add_block()];
    let starts: Vec<Value> = candidate.phis.iter().map(|&(phi, _)| module.zero(function.ty(phi))).collect();
    let mut b = Builder::at(module, function, Position::End(blocks[1]));
    let built = body::build(&mut b, candidate, narrow, lanes, blocks, (module.int(Type::I64, 0), &starts));
    let is_needed = |inst| {
        function.use_count(inst) > 0
            || function.ty(inst).is_void()
            || built.as_ref().is_some_and(|built| built.1.contains(&inst.into()))
    };
    let cost =
        function.insts(blocks[1]).filter(|&inst| is_needed(inst)).map(|inst| costs.of(module, function, inst)).sum();
    // Records are taken apart as soon as they are loaded.
    let held = function.insts(blocks[1]).map(|inst| function.ty(inst)).filter(|ty| ty.lanes() == lanes);
    let bits = held.map(|ty| module.size_in_bits(ty) as u32).max().unwrap_or(0);
    blocks.into_iter().rev().for_each(|block| function.delete_block(block));
    built.map(|_| (cost, bits))
}

//! The control flow around vector loops. The scalar loop stays, for what they leave and for when they cannot run:
//!
//! ```text
//! enough iterations? -> no overlap? -> wide loop -> narrower loop -> all done? -> exit
//!         '----------------'---------------> scalar loop <--------------'
//! ```

use super::accesses::Pattern;
use super::body::{self, advanced, conclude};
use super::candidate::{Candidate, Carried};
use crate::profiled::Counts;
use terrace_ir::*;
use terrace_support::BitSet;

/// `steps` are the numbers of lanes of the vector loops, widest first. A body must have been built for each before.
pub fn vectorize(
    module: &Module,
    function: &mut Function,
    candidate: &Candidate<'_>,
    narrow: &BitSet<Inst>,
    steps: &[u32],
    users: &Users,
    counts: Option<&Counts>,
) {
    let Candidate { shape, latch, test, phis, .. } = candidate;
    let exit = function.split_edge(*latch, test.exit);
    let scalar_entry = function.split_edge(shape.preheader, shape.header);
    let jump = function.terminator(shape.preheader);
    let loc = function.loc(function.terminator(*latch));
    function.delete(jump);
    let mut b = Builder::at(module, function, Position::End(shape.preheader));
    b.loc = loc;
    // The helpers of `Shape` look for the counters' starts on the edge from the preheader.
    b.function.rename_phi_edges(shape.header, scalar_entry, shape.preheader);
    let initial: Vec<Value> = phis.iter().filter_map(|&(phi, _)| b.function.incoming(phi, shape.preheader)).collect();

    let repeats = shape.build_repeat_count(&mut b, *test);
    let repeats = b.cast(Opcode::ZExt, repeats, Type::I64);
    let count = b.binary_int(Opcode::Add, repeats, 1);
    let usable = if candidate.needs_scalar_end { repeats } else { count };
    let mut entries = Vec::new();
    let mut go_on_if = |b: &mut Builder<'_>, condition| {
        let next = b.function.add_block();
        entries.push((b.block(), initial.clone()));
        let branch = b.cond_br(condition, next, scalar_entry);
        b.position = Position::End(next);
        branch
    };
    let is_enough = b.icmp_int(IntPredicate::Uge, usable, steps[steps.len() - 1].into());
    let mut first_guard = Some(go_on_if(&mut b, is_enough));
    if !candidate.memory.checks.is_empty() {
        let is_apart = build_checks(&mut b, candidate, repeats, steps[0]);
        go_on_if(&mut b, is_apart);
    }

    let (mut done, mut state) = (module.int(Type::I64, 0), initial.clone());
    for &lanes in steps {
        let (guard, [before, block, after, join]) = (b.block(), [(); 4].map(|()| b.function.add_block()));
        let end = b.binary_int(Opcode::And, usable, -i64::from(lanes));
        let has_work = if steps.len() == 1 { Value::TRUE } else { b.icmp(IntPredicate::Ne, end, done) };
        b.cond_br(has_work, before, join);
        let (index, finals) = body::build(&mut b, candidate, narrow, lanes, [before, block], (done, &state))
            .expect("it was built before");
        b.loc = loc;
        let next = b.binary_with(Opcode::Add, Flags::NUW, index.into(), module.int(Type::I64, lanes.into()));
        b.function.push_pair(index, next, block);
        let again = b.icmp(IntPredicate::Ne, next, end);
        let again = b.cond_br(again, block, after);
        if let Some((counts, guard)) = counts.zip(first_guard.take()) {
            counts.weigh_rounds(module, b.function, shape, [guard, again], lanes);
        }
        b.position = Position::End(before);
        b.br(block);
        b.position = Position::End(after);
        let concluded: Vec<Value> =
            phis.iter().zip(finals).map(|(&(_, carried), vector)| conclude(&mut b, carried, vector)).collect();
        b.br(join);
        b.position = Position::End(join);
        for (old, new) in state.iter_mut().zip(concluded).filter(|(_, new)| *new != Value::NONE) {
            *old = b.phi(b.type_of(new), &[(*old, guard), (new, after)]).into();
        }
        done = end;
    }

    let last = b.block();
    for (value, &(_, carried)) in state.iter_mut().zip(phis) {
        if let Carried::Counter(counter) = carried {
            *value = advanced(&mut b, counter.start, counter.step, done);
        }
    }
    if candidate.needs_scalar_end {
        b.br(scalar_entry);
    } else {
        let results: Vec<Value> =
            candidate.results.iter().map(|&result| final_value(&mut b, candidate, result, &state, repeats)).collect();
        let is_finished = b.icmp(IntPredicate::Eq, done, count);
        b.cond_br(is_finished, exit, scalar_entry);
        for (&result, value) in candidate.results.iter().zip(results) {
            b.position = b.function.start_of(exit);
            let merged = b.phi(b.function.ty(result), &[(result.into(), *latch), (value, last)]);
            for &user in users.of(result) {
                if b.function.has_inst(user) && !shape.contains(b.function.block_of(user)) {
                    b.function
                        .map_operands(user, |operand| if operand == result.into() { merged.into() } else { operand });
                }
            }
        }
    }
    entries.push((last, state));
    b.position = b.function.start_of(scalar_entry);
    for (number, &(phi, _)) in phis.iter().enumerate() {
        let resumed = b
            .phi(b.function.ty(phi), &entries.iter().map(|(from, values)| (values[number], *from)).collect::<Vec<_>>());
        b.function.retain_pairs(phi, |_, from| from != shape.preheader);
        b.function.push_pair(phi, resumed.into(), scalar_entry);
    }
}

/// What `result` is in the last iteration, if the vector loops have done them all.
fn final_value(b: &mut Builder<'_>, candidate: &Candidate<'_>, result: Inst, state: &[Value], repeats: Value) -> Value {
    if let Some(stride) = candidate.shape.stride(b.module, b.function, result.into()) {
        let first = candidate.shape.first_value(b, result.into());
        return advanced(b, first, stride, repeats);
    }
    let is_total = |&(phi, _): &(Inst, Carried)| b.function.incoming(phi, candidate.latch) == Some(result.into());
    state[candidate.phis.iter().position(is_total).expect("a result has a stride or is a total")]
}

/// Whether the accesses that may overlap are in fact far enough apart.
fn build_checks(b: &mut Builder<'_>, candidate: &Candidate<'_>, repeats: Value, lanes: u32) -> Value {
    let (memory, mut is_apart) = (&candidate.memory, Value::TRUE);
    for &(first, second) in &memory.checks {
        let [one, other] = [first, second].map(|anchor| &memory.accesses[anchor]);
        let [start, other_start] = [one, other].map(|access| {
            let pointer = candidate.shape.first_value(b, access.pointer);
            b.cast(Opcode::PtrToInt, pointer, Type::I64)
        });
        let ((low, high), (other_low, other_high)) = (memory.extent(first), memory.extent(second));
        let distance = b.sub(other_start, start);
        let is_clear = if let Some(stride) = one.stride.filter(|_| one.stride == other.stride) {
            // Arrays that move in step can only meet within one round if they start close together.
            let reach = stride.abs() * i64::from(lanes - 1);
            let (least, most) = (low - other_high - reach + 1, high - other_low + reach - 1);
            let offset = b.binary_int(Opcode::Add, distance, -least);
            let is_far = b.icmp_int(IntPredicate::Ugt, offset, most - least);
            // Working in place is fine too, as long as each iteration keeps to one element, and to its order.
            let mut own = memory.accesses.iter().filter(|access| [first, second].contains(&access.anchor.0));
            let loads_early = candidate.phis.iter().any(|phi| matches!(phi.1, Carried::Previous));
            match !loads_early && own.all(|access| access.pattern == Pattern::Forward && access.anchor.1 == 0) {
                true => {
                    let is_same = b.icmp_int(IntPredicate::Eq, distance, 0);
                    b.or(is_far, is_same)
                }
                false => is_far,
            }
        } else {
            let mut bounds = |start, stride: Option<i64>, low, high| {
                let end = advanced(b, start, stride.unwrap_or(0), repeats);
                let (lowest, highest) = if stride < Some(0) { (end, start) } else { (start, end) };
                [b.binary_int(Opcode::Add, lowest, low), b.binary_int(Opcode::Add, highest, high)]
            };
            let ([from, to], [other_from, other_to]) =
                (bounds(start, one.stride, low, high), bounds(other_start, other.stride, other_low, other_high));
            let (is_below, is_above) =
                (b.icmp(IntPredicate::Ule, to, other_from), b.icmp(IntPredicate::Ule, other_to, from));
            b.or(is_below, is_above)
        };
        is_apart = b.and(is_clear, is_apart);
    }
    // An address that the loop uses only under a condition may be poison.
    b.freeze(is_apart)
}

//! Writes where each variable is: one expression, or a list of them in `.debug_loc`.

use super::expression::Expression;
use super::variables::{Fragment, Variable, Variables};
use terrace_machine::{Place, Stay};
use terrace_mc::{Label, SectionId, Stream, Value};
use terrace_support::SmallVec;
use terrace_support::graph::Lists;

pub enum Whereabouts {
    Unknown,
    /// What the writer's `expression` holds now.
    Fixed,
    List(Label),
}

pub struct LocationWriter<'a> {
    variables: &'a Variables,
    /// By tracked part, in order.
    stays: Lists<Stay>,
    /// The label of each moment. The first is the start of the function.
    moments: &'a [Label],
    section: SectionId,
    pub expression: Expression,
    /// The start of the list that is being written.
    list: Option<Label>,
}

/// A moment, doubled; an odd number is the last byte before the next moment.
type Time = u32;

/// A debugger looks a caller's variables up at the last byte of its call.
fn end_of(stay: &Stay) -> Time {
    2 * stay.end - u32::from(stay.ends_in_call)
}

/// Starts a list whose addresses count from `base`, which spares each of them a relocation.
pub fn start_list(stream: &mut Stream, base: Label) -> Label {
    let list = stream.here();
    stream.integer(u64::MAX, 8);
    stream.value(Value::of(base), 8);
    list
}

impl<'a> LocationWriter<'a> {
    pub fn new(variables: &'a Variables, moments: &'a [Label], section: SectionId) -> Self {
        let keyed: Vec<_> = variables.stays.iter().map(|&stay| (stay.variable.0, stay)).collect();
        let stays = Lists::group(variables.last_uses.len(), &keyed);
        Self { variables, stays, moments, section, expression: Expression::default(), list: None }
    }

    /// `scope` has the ranges of code in which the variable can be named. Labels are numbered in the order of the code.
    pub fn write(&mut self, stream: &mut Stream, variable: &Variable, scope: &[(Label, Label)]) -> Whereabouts {
        if !variable.fixed.is_empty() {
            let mut parts: SmallVec<[_; 4]> =
                variable.fixed.iter().map(|&(fragment, meaning, place)| (fragment, meaning, place, 8)).collect();
            return if self.express(&mut parts) { Whereabouts::Fixed } else { Whereabouts::Unknown };
        }
        let own_section = stream.section();
        let mut rests: SmallVec<[_; 4]> =
            variable.tracked.iter().map(|&(fragment, part)| (fragment, part.0 as usize, 0)).collect();
        let mut now = 0;
        // Each round goes to the next time at which a part comes or goes.
        while !rests.is_empty() {
            let (mut parts, mut next) = (SmallVec::<[_; 4]>::new(), Time::MAX);
            rests.retain(|(fragment, part, done)| {
                let stays = self.stays.of(*part);
                *done += stays[*done..].iter().take_while(|stay| end_of(stay) <= now).count();
                let Some(stay) = stays.get(*done) else { return false };
                let has_started = 2 * stay.start <= now;
                next = next.min(if has_started { end_of(stay) } else { 2 * stay.start });
                parts.extend(has_started.then_some((*fragment, stay.meaning, stay.place, stay.size)));
                true
            });
            let [start, end] = [now, next].map(|time| self.position(time));
            let overlapped =
                scope.get(scope.partition_point(|range| range.1 <= start.0)).is_some_and(|range| range.0 < end.0);
            if start.0 != end.0 && overlapped && self.express(&mut parts) {
                let last = scope[scope.len() - 1].1;
                if start.0 <= scope[0].0 && start.1 == 0 && (last < end.0 || end == (last, 0)) {
                    return Whereabouts::Fixed;
                }
                self.add_range(stream, [start, end]);
            }
            now = next;
        }
        let Some(list) = self.list.take() else { return Whereabouts::Unknown };
        stream.bytes(&[0; 16]);
        stream.switch_section(own_section);
        Whereabouts::List(list)
    }

    /// Fills `expression`, and tells whether any part could be expressed.
    fn express(&mut self, parts: &mut [(Fragment, u32, Place, u8)]) -> bool {
        self.expression.clear();
        parts.sort_by_key(|part| part.0);
        for &(fragment, meaning, place, size) in &*parts {
            if let Some(spot) = self.variables.spots[&place] {
                self.expression.add_part(fragment, spot, size, &self.variables.meanings[meaning as usize]);
            }
        }
        (1..=u16::MAX.into()).contains(&self.expression.bytes.len())
    }

    /// A label, and how many bytes before it.
    fn position(&self, time: Time) -> (Label, u32) {
        (self.moments[(time.div_ceil(2) as usize).min(self.moments.len() - 1)], time % 2)
    }

    fn add_range(&mut self, stream: &mut Stream, bounds: [(Label, u32); 2]) {
        if self.list.is_none() {
            stream.switch_section(self.section);
            self.list = Some(start_list(stream, self.moments[0]));
        }
        for (label, before) in bounds {
            stream.value(Value::difference(label, self.moments[0]).offset(-i64::from(before)), 8);
        }
        stream.integer(self.expression.bytes.len() as u64, 2);
        self.expression.write(stream);
    }
}

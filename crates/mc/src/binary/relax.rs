//! Settles the sizes of branches, padding and LEB128 numbers.
//!
//! Branches start short and only grow, so rounds reach a fixed point. A chain of branches that each push
//! the next out of range would take a round for each, so after a few rounds every branch that could be
//! out of range under the worst sizes is made long at once. The time is linear.

use super::{BinarySink, Binding, MAX_CHUNK_BYTES, PlacedStretch, Property, Spot, Stretch};
use crate::value::{Evaluator, Located, Meaning};
use crate::{Attribute, Branch, Error, Result, Target, Value};
use terrace_support::HashSet;

pub(super) const SHORT_BRANCH: u64 = 2;
const EXACT_ROUNDS: u32 = 8;
const MAX_ROUNDS: u32 = 64;

pub(super) fn long_size(branch: &Branch) -> u64 {
    u64::from(branch.long_opcode_size) + 4
}

impl BinarySink<'_> {
    pub(super) fn relax(&mut self) -> Result<()> {
        self.choose_first_sizes();
        for round in 0..MAX_ROUNDS {
            if round == EXACT_ROUNDS {
                self.lay_out(Sizes::Worst);
                self.resize(Sizes::Worst)?;
            }
            self.lay_out(Sizes::Current);
            if !self.resize(Sizes::Current)? {
                return Ok(());
            }
        }
        Err(Error("the size of a `.fill`, `.skip` or `.org` depends on itself, and does not settle".into()))
    }

    /// A branch can be short only if its target is in its own chunk, and the linker cannot replace it.
    fn choose_first_sizes(&mut self) {
        use Attribute::{Global, IndirectFunction, Weak};
        let mut replaceable = None;
        for chunk in 0..self.chunks.len() {
            for index in 0..self.chunks[chunk].stretches.len() {
                let Stretch::Branch(branch) = self.chunks[chunk].stretches[index].stretch else { continue };
                let mut near = matches!(self.binding(branch.target), Binding::At(spot) if spot.chunk == chunk as u32);
                if near && let Target::Symbol(symbol) = branch.target {
                    let replaceable: &HashSet<_> = replaceable.get_or_insert_with(|| {
                        let exported =
                            |row: &&(_, _)| matches!(row.1, Property::Attribute(Global | Weak | IndirectFunction));
                        self.properties.iter().filter(exported).map(|row| row.0).collect()
                    });
                    near = !replaceable.contains(&symbol);
                }
                self.chunks[chunk].stretches[index].size = if near { SHORT_BRANCH } else { long_size(&branch) };
            }
        }
    }

    fn lay_out(&mut self, sizes: Sizes) {
        for chunk in &mut self.chunks {
            let mut total = 0;
            for placed in &mut chunk.stretches {
                if let Stretch::Align { log2, max_skip, .. } = placed.stretch {
                    let padding = (placed.fixed + total).wrapping_neg() & ((1 << log2) - 1);
                    placed.size = if padding <= max_skip.into() { padding } else { 0 };
                }
                total += match (sizes, placed.stretch) {
                    (Sizes::Worst, Stretch::Branch(branch)) => long_size(&branch),
                    (Sizes::Worst, Stretch::Align { log2, max_skip, .. }) => ((1 << log2) - 1).min(max_skip.into()),
                    _ => placed.size,
                };
                placed.total = total;
            }
        }
    }

    /// Gives each stretch the size that the last layout asks for, and tells whether any changed.
    fn resize(&mut self, sizes: Sizes) -> Result<bool> {
        let mut changed = false;
        for chunk in 0..self.chunks.len() {
            for index in 0..self.chunks[chunk].stretches.len() {
                let placed = &self.chunks[chunk].stretches[index];
                let size = match placed.stretch {
                    Stretch::Branch(branch) if placed.size == SHORT_BRANCH => {
                        let fits = self.displacement(placed, &branch).is_some_and(|by| i8::try_from(by).is_ok());
                        if fits { continue } else { long_size(&branch) }
                    }
                    Stretch::Leb128 { value, signed } if sizes == Sizes::Current => {
                        let number = self.number(&self.values[value as usize])?;
                        let size = match signed {
                            true => gimli::leb128::write::sleb128_size(number),
                            false => gimli::leb128::write::uleb128_size(number as u64),
                        };
                        placed.size.max(size as u64)
                    }
                    Stretch::Fill { count, .. } if sizes == Sizes::Current => {
                        self.number(&self.values[count as usize])?.clamp(0, MAX_CHUNK_BYTES as i64) as u64
                    }
                    _ => continue,
                };
                changed |= size != placed.size;
                self.chunks[chunk].stretches[index].size = size;
            }
        }
        Ok(changed)
    }

    /// How far a branch goes from its end, given that its target is in the same chunk.
    #[inline]
    pub(super) fn displacement(&self, placed: &PlacedStretch, branch: &Branch) -> Option<i64> {
        let Binding::At(target) = self.binding(branch.target) else { return None };
        Some(self.offset(target) as i64 - (placed.fixed + placed.total) as i64)
    }

    /// A value that this piece alone decides.
    pub(super) fn number(&self, value: &Value) -> Result<i64> {
        let unknown = || Error("a size must be a number, or a difference of labels defined beside it".into());
        let at = |spot: Spot| Meaning::Located(Located { base: Some(spot.chunk), offset: self.offset(spot) as i64 });
        let located = Evaluator::new(|target| match self.binding(target) {
            Binding::At(spot) => Ok(at(spot)),
            Binding::Expr(index) => Ok(Meaning::Expr(self.exprs[index as usize])),
            Binding::Unbound => Err(unknown()),
        })
        .value(value)?;
        if located.base.is_none() { Ok(located.offset) } else { Err(unknown()) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Sizes {
    Current,
    /// Every branch is long and every padding as wide as it can be.
    Worst,
}

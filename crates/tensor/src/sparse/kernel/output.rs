//! How the results of a kernel get into its output.

use super::lanes::Lanes;
use super::workspace::Workspace;
use super::*;

impl Kernel {
    pub fn output(&self) -> &[AffineExpr] {
        &self.operands[self.operands.len() - 1].subscripts
    }

    /// The output's element as the body sees it.
    pub fn old(&self, c: &Code, value: impl code::Term, is_present: impl code::Term) -> Element {
        Element { value: c.get(value), is_present: c.and(is_present, !self.accumulates), is_total: self.accumulates }
    }

    /// Runs the reductions of one element, and returns it.
    fn reduce(&self, c: &Code, reductions: &[usize], place: &Place, start: Element) -> Element {
        // Where each turn gives an entry, the flag stays out of the loops, which can then be vectorized.
        let is_dense = |operand: &Operand| match &operand.data {
            Data::Sparse(storage) => (operand.subscripts.iter().enumerate()).all(|(level, expr)| {
                storage.format.is_dense(level) || !reductions.iter().any(|&number| expr.uses_dim(number))
            }),
            _ => true,
        };
        let is_certain = self.accumulates
            && self.presence.is_exact
            && self.operands.iter().all(is_dense)
            && reductions.iter().all(|&number| number < self.loops.blocks.len() && self.loops.blocks[number].is_none());
        let (total, is_found) = (c.var(start.value), c.var(start.is_present));
        self.walk(c, &[], &self.presence, place, &mut |place| {
            self.walk(c, reductions, &self.presence, place, &mut |place| {
                let is_old = if c.decided(start.is_present) == Some(true) { start.is_present } else { c.get(is_found) };
                let new = self.compute(c, place, Some(self.old(c, total, is_old)));
                c.set(total, c.select(new.is_present, new.value, total));
                if !is_certain && c.decided(is_old) != Some(true) {
                    c.set(is_found, c.or(is_found, new.is_present));
                }
            });
            if is_certain {
                c.set(is_found, c.or(is_found, c.all(reductions.iter().map(|&number| c.lt(0, self.sizes[number])))));
            }
        });
        Element::new(c.get(total), c.get(is_found))
    }

    pub fn write_dense(&self, c: &Code, order: &[usize], output: Value, lanes: Option<Lanes>) {
        let (parallel, start) = (self.loops.used_by(self.output()), Place::start(c, self));
        let order: Vec<usize> =
            order.iter().copied().filter(|&number| lanes.is_none_or(|lanes| lanes.number != number)).collect();
        let (outer, reductions) =
            order.split_at(order.iter().rposition(|number| parallel.contains(number)).map_or(0, |last| last + 1));
        // A custom reduction starts from its identity, if the loops finish one element before the next.
        let identity = self.identity.filter(|_| !reductions.is_empty() && outer.len() == parallel.len());
        let presence = if outer.is_empty() { &Presence::everywhere(&[]) } else { &self.presence };
        self.walk(c, outer, presence, &start, &mut |place| {
            if let Some(lanes) = lanes {
                return self.update_row(c, lanes, reductions, place, output);
            }
            let indices = place.evaluate_all(c, self.output());
            let old = Element::new(identity.unwrap_or_else(|| c.load_at(output, &indices)), c.get(true));
            c.store_at(self.reduce(c, reductions, place, old).value, output, &indices);
        });
    }

    /// Returns the buffer of the new tensor.
    pub fn write_sparse(&self, c: &Code, order: &[usize], format: &Format, sizes: &[Value]) -> Value {
        let (out, parallel) = (self.operands.len() - 1, self.loops.used_by(self.output()));
        let stored = self.operands.iter().filter_map(|operand| {
            if let Data::Sparse(storage) = &operand.data { Some(storage.values()) } else { None }
        });
        let stored: Vec<Value> = stored.map(|values| c.length(values)).collect();
        let most = sizes.iter().fold(c.get(1), |count, &size| c.bounded_product(count, size));
        let guess = c.min(stored.iter().fold(c.get(writer::SMALL_CAPACITY), |total, &count| c.add(total, count)), most);
        let (writer, start) = (Writer::new(c, format, sizes, guess), Place::start(c, self));
        let (outer, inner) = order.split_at(order.iter().take_while(|number| parallel.contains(number)).count());
        let levels = |place: &Place, count: usize| place.evaluate_all(c, &self.output()[..count]);
        // A reduction goes on from the entries that the output has.
        let goes_on = !inner.is_empty() && start.may_have(c, out);
        let presence = if goes_on { &self.presence.or_operand(out) } else { &self.presence };
        let initial = self.identity.unwrap_or_else(|| c.number(0.0, format.ty.element()));
        let old = |place: &Place| {
            let stored = place.element(c, out, format.ty.element());
            Element::new(c.select(stored.is_present, stored.value, initial), stored.is_present)
        };
        if outer.len() == parallel.len() {
            self.walk(c, &outer[..outer.len() - 1], presence, &start, &mut |place| {
                let last = self.open(c, outer[outer.len() - 1], presence, place);
                writer.row(c, &levels(place, outer.len() - 1), last.bound(c), |row| {
                    last.run(c, &mut |place| {
                        let mut new = if inner.is_empty() {
                            self.compute(c, place, None)
                        } else {
                            self.reduce(c, inner, place, old(place))
                        };
                        // Dense inputs do not say where entries are, so their values must.
                        if stored.is_empty() && inner.is_empty() {
                            new.is_present = c.and(new.is_present, c.is_nonzero(new.value));
                        }
                        row.push(c, &levels(place, outer.len()), new.value, new.is_present);
                    });
                });
            });
            return writer.finish(c);
        }
        let spread: Vec<usize> = inner.iter().copied().filter(|number| parallel.contains(number)).collect();
        let size = spread.iter().fold(c.get(1), |count, &number| c.bounded_product(count, self.sizes[number]));
        let slot = |place: &Place| {
            spread.iter().fold(c.get(0), |slot, &number| {
                c.inside(slot, self.sizes[number], place.evaluate(c, &AffineExpr::Dim(number)))
            })
        };
        let workspace = Workspace::new(c, size, format.ty.element());
        self.walk(c, outer, presence, &start, &mut |place| {
            self.walk(
                c,
                &spread,
                &Presence::new(&[Node::Operand(out)]),
                &place.without(c, |operand| operand != out),
                &mut |place| {
                    workspace.update(c, slot(place), initial, |_, _| old(place));
                },
            );
            self.walk(c, inner, &self.presence, &place.without(c, |operand| operand == out), &mut |place| {
                workspace.update(c, slot(place), initial, |total, is_set| {
                    self.compute(c, place, Some(self.old(c, total, is_set)))
                });
            });
            let known = levels(place, outer.len());
            writer.row(c, &known, c.get(workspace.count), |row| {
                workspace.drain(c, |mut slot, value| {
                    let mut levels = Vec::new();
                    for &number in spread[1..].iter().rev() {
                        levels.insert(0, c.rem(slot, self.sizes[number]));
                        slot = c.div(slot, self.sizes[number]);
                    }
                    row.push(c, &[&known[..], &[slot], &levels].concat(), value, c.get(true));
                });
            });
        });
        workspace.free(c);
        writer.finish(c)
    }
}

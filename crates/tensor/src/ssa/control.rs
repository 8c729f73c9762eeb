//! Blocks, branches and loops.

use super::threads::Work;
use super::*;
use ir::{Block, Inst, Position};

/// A block with phis, which control may reach from several places.
#[derive(Clone)]
pub struct Join {
    block: Block,
    phis: Vec<Inst>,
}

/// The body of a loop. It gets the counter and the carried parts, and returns the next ones.
pub type Body<'f, 'a> = &'f mut dyn FnMut(&mut Lowering<'a>, &[Value], Parts) -> Result<Parts>;

impl<'a> Lowering<'a> {
    fn go_on_in(&mut self, block: Block) {
        self.b.position = Position::End(block);
    }

    pub(super) fn join(&mut self, types: impl IntoIterator<Item = Type>) -> Join {
        let block = self.b.function.add_block();
        Join {
            block,
            phis: types
                .into_iter()
                .map(|ty| self.b.function.append(block, ir::Op::new(Opcode::Phi, ty), &[]))
                .collect(),
        }
    }

    pub(super) fn jump(&mut self, target: &Join, values: &[Value]) {
        let from = self.b.block();
        target.phis.iter().zip(values).for_each(|(&phi, &value)| self.b.function.push_pair(phi, value, from));
        self.b.br(target.block);
    }

    pub(super) fn enter(&mut self, join: &Join) -> Parts {
        self.go_on_in(join.block);
        join.phis.iter().map(|&phi| phi.into()).collect()
    }

    /// Starts a loop's header, with phis for `inits`.
    pub(super) fn start_loop(&mut self, inits: &[Value]) -> (Join, Parts) {
        let header = self.join(inits.iter().map(|&value| self.b.type_of(value)).collect::<Vec<_>>());
        self.jump(&header, inits);
        let values = self.enter(&header);
        (header, values)
    }

    /// Runs `then`, which must end its block, if `condition` holds, and goes on where it does not.
    pub(super) fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let [taken, other] = [(); 2].map(|()| self.b.function.add_block());
        self.b.cond_br(condition, taken, other);
        self.go_on_in(taken);
        then(self)?;
        self.go_on_in(other);
        Ok(())
    }

    /// Loops over ranges of a lower bound, an upper bound and a step, the first outermost.
    pub(super) fn loops(
        &mut self,
        ranges: &[[Value; 3]],
        below: IntPredicate,
        inits: Parts,
        body: Body<'_, 'a>,
    ) -> Result<Parts> {
        let Some((&[lower, upper, step], inner)) = ranges.split_first() else { return body(self, &[], inits) };
        let (header, values) = self.start_loop(&[&[lower], &inits[..]].concat());
        let goes_on = self.b.icmp(below, values[0], upper);
        self.when(goes_on, |this| {
            let mut next = this.loops(inner, below, values[1..].into(), &mut |this, rest, carried| {
                body(this, &[&values[..1], rest].concat(), carried)
            })?;
            next.insert(
                0,
                this.b.binary_with(
                    Opcode::Add,
                    if below.is_signed() { Flags::NSW } else { Flags::NUW },
                    values[0],
                    step,
                ),
            );
            Ok(this.jump(&header, &next))
        })?;
        Ok(values[1..].into())
    }

    /// Lowers a block but for its terminator, which it returns.
    pub(super) fn run_block(&mut self, block: mlir::Block) -> Result<OpRef<'a>> {
        let (&last, ops) = self.source.blocks[block].ops.split_last().expect("a verified block");
        for op in ops.iter().map(|&op| self.source.op(op)) {
            let parts = self.operation(op)?;
            self.bind(&op.results(), &parts);
        }
        Ok(self.source.op(last))
    }

    /// Lowers a region of one block, and returns what it yields.
    pub(super) fn run(&mut self, op: OpRef, region: usize, args: &[Value]) -> Result<Parts> {
        let Some(&block) = op.blocks(region).first() else { return Ok(Parts::new()) };
        self.bind(op.args(region), args);
        let top = memref::must_restore_stack(op).then(|| self.b.intrinsic(Intrinsic::StackSave, Type::PTR, &[]));
        let yielded = self.run_block(block).map(|terminator| self.all(terminator.operands()))?;
        top.into_iter().for_each(|top| _ = self.b.intrinsic(Intrinsic::StackRestore, Type::VOID, &[top]));
        Ok(yielded)
    }

    /// Lowers any region. It yields to `exit`, or returns.
    pub(super) fn region(&mut self, blocks: &[mlir::Block], args: &[Value], exit: Option<&Join>) -> Result<()> {
        let (source, order) = (self.source, mlir::dominance_order(self.source, blocks));
        let join = |&(block, _): &(mlir::Block, usize)| {
            (block, self.join(self.part_types(&source.types(&source.blocks[block].args))))
        };
        let joins: HashMap<mlir::Block, Join> = order[1..].iter().map(join).collect();
        for (block, _) in order {
            let parts = joins.get(&block).map_or(args.into(), |join| self.enter(join));
            self.bind(&source.blocks[block].args, &parts);
            let last = self.run_block(block)?;
            let go = |this: &mut Self, successor: usize| {
                Ok(this.jump(&joins[&last.data().successors[successor]], &this.all(last.successor_operands(successor))))
            };
            match (last.mnemonic(), exit) {
                _ if last.is(mlir::Traits::UNKNOWN) => return not_lowered(last),
                ("br", _) => go(self, 0)?,
                ("cond_br", _) => {
                    self.when(self.one(last.operands()[0]), |this| go(this, 0)).and_then(|()| go(self, 1))?
                }
                ("switch", _) => self.switch(self.get(last, "flag"), &last.ints("case_values"), &mut { go })?,
                ("unreachable", _) => _ = self.b.unreachable(),
                ("yield", Some(exit)) => self.jump(exit, &self.all(last.operands())),
                ("return", None) => self.return_values(last.operands()),
                _ => return not_lowered(last),
            }
        }
        Ok(())
    }

    /// `arm` ends the block of the default, which is arm 0, and that of each case.
    fn switch(
        &mut self,
        selector: Value,
        cases: &[i64],
        arm: &mut dyn FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        let arms: Vec<Block> = (0..=cases.len()).map(|_| self.b.function.add_block()).collect();
        let pairs =
            cases.iter().zip(&arms[1..]).flat_map(|(&case, &block)| [self.b.int_like(selector, case), block.into()]);
        let operands: Vec<Value> = [selector, arms[0].into()].into_iter().chain(pairs).collect();
        self.b.emit(ir::Op::new(Opcode::Switch, Type::VOID), &operands);
        arms.into_iter().enumerate().try_for_each(|(position, block)| {
            self.go_on_in(block);
            arm(self, position)
        })
    }

    fn run_into(&mut self, op: OpRef, region: usize, exit: &Join) -> Result<()> {
        self.run(op, region, &[]).map(|results| self.jump(exit, &results))
    }

    pub(super) fn if_else(&mut self, op: OpRef, condition: Value) -> Result<Parts> {
        let exit = self.join(self.part_types(&op.result_types()));
        self.when(condition, |this| this.run_into(op, 0, &exit))?;
        self.run_into(op, 1, &exit).map(|()| self.enter(&exit))
    }

    pub(super) fn for_loop(&mut self, op: OpRef, ranges: &[[Value; 3]]) -> Result<Parts> {
        let below = if op.has("unsignedCmp") { IntPredicate::Ult } else { IntPredicate::Slt };
        self.loops(ranges, below, self.all(op.group("inits")), &mut |this, counters, carried| {
            this.run(op, 0, &[counters, &carried].concat())
        })
    }

    pub(super) fn control(&mut self, op: OpRef) -> Result<Parts> {
        let ranges = |[lower, upper, step]: [Vec<Value>; 3]| {
            (0..step.len()).map(|dim| [lower[dim], upper[dim], step[dim]]).collect::<Vec<_>>()
        };
        let bounds = || ranges(["lower", "upper", "step"].map(|group| self.all(op.group(group)).to_vec()));
        match op.mnemonic() {
            "if" => self.if_else(op, self.get(op, "condition")),
            "for" if !op.has(INDEPENDENT) || !op.results().is_empty() => self.for_loop(op, &bounds()),
            name @ ("for" | "forall") => {
                let lists = [("lower", "staticLowerBound"), ("upper", "staticUpperBound"), ("step", "staticStep")];
                let ranges = if name == "for" {
                    bounds()
                } else {
                    ranges(lists.map(|list| self.mixed(op.mixed(list.0, list.1))))
                };
                let work =
                    Work { body: &|this, counters| this.run(op, 0, counters), combine: &|_, _, _| Ok(Parts::new()) };
                self.parallel_loops(op, &ranges, Parts::new(), work)
            }
            "parallel" => {
                let reduce = op.body(0).next_back().expect("a verified block");
                let combine = |this: &mut Self, totals: &[Value], values: &[Value]| {
                    let (mut next, mut rests) = (Parts::new(), [totals, values]);
                    for (region, ty) in op.result_types().into_iter().enumerate() {
                        let own =
                            rests.each_mut().map(|rest| rest.split_off(..types::part_count(ty)).unwrap_or_default());
                        next.extend(this.run(reduce, region, &own.concat())?);
                    }
                    Ok(next)
                };
                let work = Work { body: &|this, counters| this.run(op, 0, counters), combine: &combine };
                self.parallel_loops(op, &bounds(), self.all(op.group("inits")), work)
            }
            "while" => {
                let (header, values) = self.start_loop(&self.all(op.operands()));
                let passed = self.run(op, 0, &values)?;
                self.when(passed[0], |this| this.run(op, 1, &passed[1..]).map(|next| this.jump(&header, &next)))?;
                Ok(passed[1..].into())
            }
            "index_switch" => {
                let exit = self.join(self.part_types(&op.result_types()));
                self.switch(self.get(op, "selector"), &op.ints("cases"), &mut |this, region| {
                    this.run_into(op, region, &exit)
                })?;
                Ok(self.enter(&exit))
            }
            "execute_region" => {
                let exit = self.join(self.part_types(&op.result_types()));
                self.region(op.blocks(0), &[], Some(&exit)).map(|()| self.enter(&exit))
            }
            "assert" => {
                let (fails, message) = (self.b.not(self.get(op, "condition")), self.text(op.attr("msg")));
                self.when(fails, |this| {
                    this.call("puts", Type::I32, &[message]);
                    this.call("fflush", Type::I32, &[this.b.module.zero(Type::PTR)]);
                    this.call("abort", Type::VOID, &[]);
                    Ok(_ = this.b.unreachable())
                })?;
                Ok(Parts::new())
            }
            _ => not_lowered(op),
        }
    }
}

//! Parallel loops, on one thread or on several.
//!
//! The body becomes a function, and each thread gets an equal stretch of one loop. The threads last only for that loop,
//! so that objects need no library of Terrace's. A parallel loop that starts while another runs stays on its thread.

use super::*;

/// Starting a thread takes about as long as this many rounds of a body without loops or calls.
const ROUNDS_PER_THREAD: i64 = 1 << 15;

type Combine<'f, 'a> = &'f dyn Fn(&mut Lowering<'a>, &[Value], &[Value]) -> Result<Parts>;

/// What a parallel loop does, apart from counting.
pub struct Work<'f, 'a> {
    /// Runs the body for these counters, and gives the values to reduce.
    pub body: &'f dyn Fn(&mut Lowering<'a>, &[Value]) -> Result<Parts>,
    /// Gives the totals after one more set of values.
    pub combine: Combine<'f, 'a>,
}

/// A task holds these, and then whether it has reduced nothing yet, and its totals.
const SHARED: u32 = 0;
const START: u32 = 1;
const END: u32 = 2;
const OUTCOME: u32 = 3;

/// The values from outside that the op and its body use.
pub(super) fn captured_by(op: OpRef) -> Vec<mlir::Value> {
    let mut captured = Vec::new();
    op.walk(&mut |user| captured.extend(user.operands().iter().filter(|&&value| !op.holds(value))));
    captured.sort_by_key(|value: &mlir::Value| value.0);
    captured.dedup();
    captured
}

impl<'a> Lowering<'a> {
    pub(super) fn parallel_loops(
        &mut self,
        op: OpRef,
        ranges: &[[Value; 3]],
        inits: Parts,
        work: Work<'_, 'a>,
    ) -> Result<Parts> {
        if self.options.gpu
            && inits.is_empty()
            && !ranges.is_empty()
            && let Some(has_run) = self.launch(op, ranges, &work)?
        {
            let exit = self.join([]);
            self.when(has_run, |this| Ok(this.jump(&exit, &[])))?;
            self.options.gpu = false;
            self.parallel_loops(op, ranges, inits, work)?;
            self.options.gpu = true;
            self.jump(&exit, &[]);
            return Ok(self.enter(&exit));
        }
        if self.options.threads < 2 || ranges.is_empty() || !self.may_regroup(op) {
            return self.loops(ranges, IntPredicate::Slt, inits, &mut |this, counters, totals| {
                let values = (work.body)(this, counters)?;
                (work.combine)(this, &totals, &values)
            });
        }
        let counts: Vec<Value> = ranges.iter().map(|&range| self.round_count(range)).collect();
        let most = i64::from(self.options.threads);
        let is_long = |&count: &Value| self.b.module.as_i64(count).is_none_or(|count| count >= most);
        let split = counts.iter().position(is_long).unwrap_or(0);
        let (task, shared) = self.outline(op, ranges, split, &inits, &work)?;

        let mut wanted = self.combine("minsi", counts[split], self.index(most));
        if op.body(0).all(|inner| !inner.is(mlir::Traits::LOOP) && !inner.effects().unknown) {
            let rounds = counts.iter().fold(self.index(1), |rounds, &count| self.b.mul(rounds, count));
            let worthwhile = self.b.binary_int(Opcode::UDiv, rounds, ROUNDS_PER_THREAD);
            wanted = self.combine("minsi", wanted, worthwhile);
        }
        let was_busy = self.swap_busy_flag(self.b.module.int(Type::I8, 1));
        let is_free = self.b.icmp_int(IntPredicate::Eq, was_busy, 0);
        let wanted = self.combine("maxsi", wanted, self.index(1));
        let threads = self.b.select(is_free, wanted, self.index(1));
        let totals = self.fork_and_join(task, shared, (ranges[split], counts[split]), threads, inits, &work)?;
        let exit = self.join([]);
        self.when(is_free, |this| {
            this.swap_busy_flag(was_busy);
            Ok(this.jump(&exit, &[]))
        })?;
        self.jump(&exit, &[]);
        self.enter(&exit);
        Ok(totals)
    }

    /// Whether the op's reductions, if any, give the same in groups or have leave to differ.
    fn may_regroup(&self, op: OpRef) -> bool {
        let reducers = op.body(0).next_back().into_iter().flat_map(OpRef::all_blocks);
        let mut steps = reducers.flat_map(|block| &self.source.blocks[block].ops).map(|&step| self.source.op(step));
        self.options.fast_math
            || op.result_types().iter().all(|ty| ty.element().is_int_or_index())
            || op.name() == "scf.parallel"
                && steps.all(|step| step.results().is_empty() || step.int("fastmath") & 1 != 0)
    }

    pub(super) fn round_count(&mut self, [lower, upper, step]: [Value; 3]) -> Value {
        let span = self.b.sub(upper, lower);
        let count = self.rounded_division(span, step, true);
        self.combine("maxsi", count, self.index(0))
    }

    fn swap_busy_flag(&mut self, value: Value) -> Value {
        let variable = ir::Variable { initializer: Some(self.b.module.zero(Type::I8)), ..Default::default() };
        let flag = self.b.module.get_or_add_global(b"terrace.threads.busy", |name| ir::Global {
            linkage: ir::Linkage::Internal,
            ..ir::Global::new(name, Type::I8, ir::GlobalKind::Variable(variable))
        });
        let atomicity = ir::Atomicity { rmw: ir::RmwOp::Xchg, ..ir::Atomicity::new(ir::Ordering::AcqRel) };
        self.b.emit(ir::Op::new(Opcode::AtomicRmw, Type::I8).with_extra(atomicity.pack()), &[flag.into(), value]).into()
    }

    fn tuple(&mut self, members: &[Value]) -> Value {
        let types: Vec<Type> = members.iter().map(|&member| self.b.type_of(member)).collect();
        self.aggregate(self.b.module.make_tuple(&types), members)
    }

    /// A task that has not run yet.
    fn new_task(&mut self, header: [Value; 3], inits: &[Value]) -> Value {
        let blanks = inits.iter().map(|&init| self.b.module.zero(self.b.type_of(init)));
        self.tuple(&header.into_iter().chain([Value::TRUE]).chain(blanks).collect::<Vec<_>>())
    }

    /// Makes the function that runs a task, and the memory that holds what its body takes from outside.
    fn outline(
        &mut self,
        op: OpRef,
        ranges: &[[Value; 3]],
        split: usize,
        inits: &[Value],
        work: &Work<'_, 'a>,
    ) -> Result<(Value, Value)> {
        let captured = captured_by(op);
        let outer = self.all(&captured);
        let parts = [&outer[..], ranges.as_flattened()].concat();
        let variables: Vec<Value> = parts.iter().copied().filter(|part| !part.is_constant()).collect();
        let (shared, zero) = (self.tuple(&variables), self.index(0));
        let blank = self.new_task([self.b.module.zero(Type::PTR), zero, zero], inits);
        let [shared_type, task_type] = [shared, blank].map(|value| self.b.type_of(value));

        let name = format!("terrace.task.{}", self.b.module.global_count());
        let attrs = self.b.module.global(self.b.function.id).attrs;
        let threads = std::mem::replace(&mut self.options.threads, 1);
        let function = self.helper(&name, (Type::PTR, &[Type::PTR]), attrs, |this, args| {
            let task = this.b.load(task_type, args[0], Align::of(8));
            let [shared, start, end] = [SHARED, START, END].map(|field| this.b.extract_value(task, field));
            let (shared, mut fields) = (this.b.load(shared_type, shared, Align::of(8)), 0..);
            let own = |&part: &Value| match part.is_constant() {
                true => part,
                false => this.b.extract_value(shared, fields.next().unwrap_or(0)),
            };
            let parts: Vec<Value> = parts.iter().map(own).collect();
            this.bind(&captured, &parts);
            let mut ranges = parts[outer.len()..].as_chunks::<3>().0.to_vec();
            ranges[split][..2].copy_from_slice(&[start, end]);
            let outcome = this.outcome(task, inits.len());
            let outcome = this.loops(&ranges, IntPredicate::Slt, outcome, &mut |this, counters, outcome| {
                let values = (work.body)(this, counters)?;
                let totals = this.either(outcome[0], &values, |this| (work.combine)(this, &outcome[1..], &values))?;
                Ok([Value::FALSE].into_iter().chain(totals).collect())
            })?;
            let task =
                outcome.into_iter().zip(OUTCOME..).fold(task, |task, (part, at)| this.b.insert_value(task, part, at));
            this.b.store(task, args[0], Align::of(8));
            Ok(Some(args[0]))
        })?;
        self.options.threads = threads;
        self.bind(&captured, &outer);
        Ok((function.into(), self.spill(shared)))
    }

    fn outcome(&mut self, task: Value, totals: usize) -> Parts {
        (OUTCOME..).take(1 + totals).map(|field| self.b.extract_value(task, field)).collect()
    }

    /// `values` if the condition holds, and else what `other` computes.
    fn either(
        &mut self,
        condition: Value,
        values: &[Value],
        other: impl FnOnce(&mut Self) -> Result<Parts>,
    ) -> Result<Parts> {
        let exit = self.join(values.iter().map(|&value| self.b.type_of(value)).collect::<Vec<_>>());
        self.when(condition, |this| Ok(this.jump(&exit, values)))?;
        other(self).map(|others| self.jump(&exit, &others))?;
        Ok(self.enter(&exit))
    }

    /// The last task runs on this thread, and so does any whose own thread cannot be started.
    fn fork_and_join(
        &mut self,
        function: Value,
        shared: Value,
        ([lower, _, step], count): ([Value; 3], Value),
        threads: Value,
        inits: Parts,
        work: &Work<'_, 'a>,
    ) -> Result<Parts> {
        let (module, zero, one) = (self.b.module, self.index(0), self.index(1));
        let (null, blank) = (module.zero(Type::PTR), self.new_task([shared, zero, zero], &inits));
        let task_type = self.b.type_of(blank);
        // Before each task lie its `pthread_t`, and whether that was started.
        let stride = self.index(16 + module.alloc_size(task_type) as i64);
        let bytes = self.b.mul(threads, stride);
        let tasks = self.call("malloc", Type::PTR, &[bytes]);
        let places = |this: &mut Self, number: Value| {
            let offset = this.b.mul(number, stride);
            let handle = this.b.ptr_add(Flags::empty(), tasks, offset);
            [handle, this.b.offset(handle, 8), this.b.offset(handle, 16)]
        };
        self.loops(&[[zero, threads, one]], IntPredicate::Slt, Parts::new(), &mut |this, number, nothing| {
            let ([handle, status, task], next) = (places(this, number[0]), this.b.add(number[0], one));
            let [start, end] = [number[0], next].map(|number| {
                let scaled = this.b.mul(count, number);
                let rounds = this.b.binary(Opcode::UDiv, scaled, threads);
                let offset = this.b.mul(rounds, step);
                this.b.add(lower, offset)
            });
            let contents = this.new_task([shared, start, end], &inits);
            this.b.store(contents, task, Align::of(8));
            let is_last = this.b.icmp(IntPredicate::Eq, next, threads);
            let error = this.either(is_last, &[module.int(Type::I32, 1)], |this| {
                Ok(smallvec![this.call("pthread_create", Type::I32, &[handle, null, function, task])])
            })?[0];
            this.b.store(error, status, Align::of(4));
            let is_started = this.b.icmp_int(IntPredicate::Eq, error, 0);
            this.either(is_started, &[], |this| Ok((this.b.call(function, Type::PTR, &[task]), nothing).1))
        })?;
        let totals = self.loops(&[[zero, threads, one]], IntPredicate::Slt, inits, &mut |this, number, totals| {
            let [handle, status, task] = places(this, number[0]);
            let error = this.b.load(Type::I32, status, Align::of(4));
            let has_run_here = this.b.icmp_int(IntPredicate::Ne, error, 0);
            this.either(has_run_here, &[], |this| {
                let thread = this.b.load(Type::I64, handle, Align::of(8));
                this.call("pthread_join", Type::I32, &[thread, null]);
                Ok(Parts::new())
            })?;
            let task = this.b.load(task_type, task, Align::of(8));
            let outcome = this.outcome(task, totals.len());
            this.either(outcome[0], &totals, |this| (work.combine)(this, &totals, &outcome[1..]))
        })?;
        self.call("free", Type::VOID, &[tasks]);
        Ok(totals)
    }
}

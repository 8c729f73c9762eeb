//! The final answer of `llvm.objectsize`: a bound over the objects that a pointer may point into or, if the query
//! allows it, code that computes the exact answer.
//!
//! Cost: a bounded walk for each query.

use terrace_analysis::{allocation_arguments, object_size, pointer_step, split_pointer};
use terrace_ir::*;
use terrace_support::{HashMap, HashSet};

/// How many pointers are visited for one query.
const BUDGET: usize = 64;

pub fn answer(module: &Module, function: &mut Function, query: Inst) -> Value {
    let [pointer, minimum, _, dynamic] = function.operand_array(query);
    let (ty, wants_minimum) = (function.ty(query), minimum == Value::TRUE);
    let index = module.layout.index_int(function.type_of(module, pointer));
    if dynamic == Value::TRUE
        && ty.width() >= index.width()
        && is_measurable(module, function, pointer, &mut HashSet::default())
    {
        let [size, offset] = Measurer { module, function, index, known: HashMap::default() }.measure(pointer);
        let mut builder = Builder::before(module, function, query);
        // A negative offset is past the end too, as an unsigned number.
        let is_inside = builder.icmp(IntPredicate::Ult, offset, size);
        let left = builder.binary(Opcode::Sub, size, offset);
        let left = builder.select(is_inside, left, module.int(index, 0));
        return builder.resize(Opcode::ZExt, left, ty);
    }
    bound(module, function, pointer, wants_minimum)
        .filter(|bytes| bytes.checked_shr(ty.width()).is_none_or(|excess| excess == 0))
        .map_or_else(|| module.int(ty, -i64::from(!wants_minimum)), |bytes| module.uint(ty, bytes.into()))
}

/// The pointers that a select or a phi chooses from.
fn choices(function: &Function, pointer: Value) -> Option<Operands> {
    let inst = pointer.as_inst()?;
    match function.opcode(inst) {
        Opcode::Select => Some(function.operands(inst).skip(1).collect()),
        Opcode::Phi => Some(function.pairs(inst).map(|(value, _)| value).collect()),
        _ => None,
    }
}

/// The fewest or the most bytes that are left after `pointer`. One that advances round a loop exhausts the budget.
fn bound(module: &Module, function: &Function, pointer: Value, wants_minimum: bool) -> Option<u64> {
    let (mut pending, mut seen, mut sizes) = (vec![(pointer, 0i64)], HashSet::default(), Vec::new());
    while let Some((pointer, added)) = pending.pop() {
        let (base, offset) = split_pointer(module, function, pointer);
        let offset = offset.checked_add(added)?;
        if seen.insert((base, offset)) {
            (seen.len() <= BUDGET).then_some(())?;
            match choices(function, base) {
                Some(choices) => pending.extend(choices.into_iter().map(|choice| (choice, offset))),
                None => sizes.push(object_size(module, function, base)?.saturating_sub(offset as u64)),
            }
        }
    }
    if wants_minimum { sizes.into_iter().min() } else { sizes.into_iter().max() }
}

/// The numbers whose product is the size of the object that starts at `object`.
fn size_factors(module: &Module, function: &Function, object: Value) -> Option<[Value; 2]> {
    let number = |value: u64| module.uint(Type::I64, value.into());
    if let Some(size) = object_size(module, function, object) {
        return Some([number(size), number(1)]);
    }
    if let Some(slot) = function.defined_by(object, Opcode::Alloca) {
        let ty = function.op(slot).extra_type();
        return (!module.has_scalable_size(ty)).then(|| [number(module.alloc_size(ty)), function.operand(slot, 0)]);
    }
    let (size, count) = allocation_arguments(module, function, object.as_inst()?)?;
    Some([size, count.unwrap_or(number(1))])
}

fn is_measurable(module: &Module, function: &Function, pointer: Value, seen: &mut HashSet<Value>) -> bool {
    if !seen.insert(pointer) {
        return true;
    }
    seen.len() <= BUDGET
        && match (pointer_step(module, function, pointer), choices(function, pointer)) {
            (Some((base, _)), _) => {
                let gep = function.defined_by(pointer, Opcode::Gep);
                gep.is_none_or(|gep| !module.has_scalable_size(function.op(gep).extra_type()))
                    && is_measurable(module, function, base, seen)
            }
            (_, Some(choices)) => choices.into_iter().all(|choice| is_measurable(module, function, choice, seen)),
            _ => size_factors(module, function, pointer).is_some(),
        }
}

struct Measurer<'a> {
    module: &'a Module,
    function: &'a mut Function,
    index: Type,
    known: HashMap<Value, [Value; 2]>,
}

impl Measurer<'_> {
    /// The size of the object and the offset into it, available wherever `pointer` is. It must be measurable.
    fn measure(&mut self, pointer: Value) -> [Value; 2] {
        if let Some(&known) = self.known.get(&pointer) {
            return known;
        }
        let (module, index) = (self.module, self.index);
        let measures = if let Some((base, constant)) = pointer_step(module, self.function, pointer) {
            let [size, offset] = self.measure(base);
            let mut builder = self.builder(pointer);
            let step =
                constant.map_or_else(|| variable_step(&mut builder, pointer, index), |bytes| module.int(index, bytes));
            [size, builder.add(offset, step)]
        } else if let Some(select) = self.function.defined_by(pointer, Opcode::Select) {
            let [condition, then, otherwise] = self.function.operand_array(select);
            let (then, otherwise) = (self.measure(then), self.measure(otherwise));
            [0, 1].map(|part| self.builder(pointer).select(condition, then[part], otherwise[part]))
        } else if let Some(phi) = self.function.defined_by(pointer, Opcode::Phi) {
            let phis = [(); 2].map(|()| self.builder(pointer).phi(index, &[]));
            self.known.insert(pointer, phis.map(Value::from));
            for (value, from) in self.function.pairs(phi).collect::<Vec<_>>() {
                for (phi, part) in phis.into_iter().zip(self.measure(value)) {
                    self.function.push_pair(phi, part, from);
                }
            }
            phis.map(Value::from)
        } else {
            let factors = size_factors(module, self.function, pointer).expect("the pointer is measurable");
            let mut builder = self.builder(pointer);
            let [size, count] = factors.map(|factor| builder.resize(Opcode::ZExt, factor, index));
            [builder.binary(Opcode::Mul, size, count), module.int(index, 0)]
        };
        self.known.insert(pointer, measures);
        measures
    }

    /// Builds in front of the definition of `pointer`. For a global or an argument, everything folds.
    fn builder(&mut self, pointer: Value) -> Builder<'_> {
        let definition = pointer.as_inst().filter(|&inst| self.function.opcode(inst) != Opcode::Arg);
        let place = definition.unwrap_or(self.function.terminator(Function::ENTRY));
        Builder::before(self.module, self.function, place)
    }
}

/// How many bytes the `ptradd` or `getelementptr` that defines `pointer` adds.
fn variable_step(builder: &mut Builder<'_>, pointer: Value, index: Type) -> Value {
    let (module, inst) = (builder.module, pointer.as_inst().expect("a constant has a constant offset"));
    let (op, operands) = (builder.function.op(inst), builder.function.operands(inst).collect::<Operands>());
    if op.opcode == Opcode::PtrAdd {
        return builder.resize(Opcode::SExt, operands[1], index);
    }
    module.gep_steps(op.extra_type(), operands[1..].iter().copied()).fold(module.int(index, 0), |sum, step| {
        let bytes = match step {
            GepStep::Bytes(bytes) => module.int(index, bytes),
            GepStep::Scaled { index: count, stride } => {
                let count = builder.resize(Opcode::SExt, count, index);
                builder.binary_int(Opcode::Mul, count, stride as i64)
            }
        };
        builder.add(sum, bytes)
    })
}

//! Writes `scf` code as one would write C: with nested expressions, and variables that loops and branches may set.
//!
//! A variable becomes a carried value of just those loops and branches that change it.

use super::*;
use std::cell::RefCell;
use terrace_support::HashMap;

#[derive(Clone, Copy)]
pub struct Var(usize);

/// What stands for a value: itself, a variable as it is now, or a constant `index` or `i1`.
pub trait Term: Copy {
    fn value(self, code: &Code) -> Value;
}

impl Term for Value {
    fn value(self, _: &Code) -> Value {
        self
    }
}

impl Term for Var {
    fn value(self, code: &Code) -> Value {
        code.scope.borrow().variables[self.0]
    }
}

impl Term for i64 {
    fn value(self, code: &Code) -> Value {
        code.constant(Attr::int(self, Type::INDEX))
    }
}

impl Term for Mixed {
    fn value(self, code: &Code) -> Value {
        match self {
            Self::Static(number) => code.get(number),
            Self::Dynamic(value) => value,
        }
    }
}

impl Term for bool {
    fn value(self, code: &Code) -> Value {
        code.constant(Attr::bool(self))
    }
}

struct Scope {
    /// Where constants go. An op joins its block only once its regions are written, so they come before it.
    root: Block,
    constants: HashMap<Attr, Value>,
    views: HashMap<(Block, [Value; 3], Type), Value>,
    variables: Vec<Value>,
}

impl Scope {
    fn new(root: Block) -> Self {
        Self { root, constants: HashMap::default(), views: HashMap::default(), variables: Vec::new() }
    }
}

pub struct Code<'m> {
    builder: RefCell<Builder<'m>>,
    scope: RefCell<Scope>,
    pub(super) helpers: RefCell<&'m mut Helpers>,
}

macro_rules! operators {
    ($($name:ident $op:literal)*) => {
        $(pub fn $name(&self, left: impl Term, right: impl Term) -> Value {
            self.apply($op, &[self.get(left), self.get(right)])
        })*
    };
}

macro_rules! comparisons {
    ($($name:ident $predicate:literal)*) => {
        $(pub fn $name(&self, left: impl Term, right: impl Term) -> Value {
            self.compare($predicate, self.get(left), self.get(right))
        })*
    };
}

/// Expressions. Those on flags fold at once, so that their users can tell what is decided.
impl<'m> Code<'m> {
    pub fn new(builder: &'m mut Builder, helpers: &'m mut Helpers) -> Self {
        Self {
            scope: Scope::new(builder.block).into(),
            builder: Builder::new(builder.module, builder.block, builder.offset).into(),
            helpers: helpers.into(),
        }
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Builder<'m>) -> T) -> T {
        work(&mut self.builder.borrow_mut())
    }

    pub fn get(&self, term: impl Term) -> Value {
        term.value(self)
    }

    pub fn ty(&self, value: Value) -> Type {
        self.with(|builder| builder.ty(value))
    }

    pub fn constant(&self, attr: Attr) -> Value {
        let scope = &mut *self.scope.borrow_mut();
        let root = scope.root;
        let make = || self.with(|builder| Builder::new(builder.module, root, builder.offset).constant(attr));
        *scope.constants.entry(attr).or_insert_with(make)
    }

    pub fn number(&self, value: f64, ty: Type) -> Value {
        if ty.is_number() { self.constant(Attr::float(value, ty)) } else { self.with(|b| b.number(value, ty)) }
    }

    pub fn known(&self, value: Value) -> Option<i64> {
        self.with(|builder| builder.module.constant_int(value))
    }

    /// The state of a flag, if it is decided.
    pub fn decided(&self, flag: Value) -> Option<bool> {
        self.known(flag).map(|bit| bit != 0)
    }

    pub fn op(&self, name: &str, operands: &[Value], ty: Type) -> Value {
        self.with(|builder| builder.value(name, operands, ty))
    }

    pub fn apply(&self, name: &str, operands: &[Value]) -> Value {
        self.with(|builder| builder.apply(name, operands))
    }

    pub fn effect(&self, name: &str, operands: &[Value]) {
        self.with(|builder| builder.effect(name, operands));
    }

    fn arithmetic(&self, name: &str, sides: [Value; 2], neutral: i64, fold: fn(i64, i64) -> Option<i64>) -> Value {
        match sides.map(|side| self.known(side)) {
            [Some(left), Some(right)] if let Some(result) = fold(left, right) => self.get(result),
            [_, Some(right)] if right == neutral => sides[0],
            [Some(left), _] if left == neutral && name != "arith.subi" => sides[1],
            _ => self.apply(name, &sides),
        }
    }

    pub fn add(&self, left: impl Term, right: impl Term) -> Value {
        self.arithmetic("arith.addi", [self.get(left), self.get(right)], 0, i64::checked_add)
    }

    pub fn sub(&self, left: impl Term, right: impl Term) -> Value {
        self.arithmetic("arith.subi", [self.get(left), self.get(right)], 0, i64::checked_sub)
    }

    pub fn mul(&self, left: impl Term, right: impl Term) -> Value {
        let sides = [self.get(left), self.get(right)];
        let zero = sides.into_iter().find(|&side| self.known(side) == Some(0));
        zero.unwrap_or_else(|| self.arithmetic("arith.muli", sides, 1, i64::checked_mul))
    }

    pub fn product(&self, factors: &[Value]) -> Value {
        factors.iter().fold(self.get(1), |product, &factor| self.mul(product, factor))
    }

    /// `outer * size + inner`.
    pub fn inside(&self, outer: impl Term, size: impl Term, inner: impl Term) -> Value {
        self.add(self.mul(outer, size), inner)
    }

    operators! {
        div "arith.divui" rem "arith.remui" min "arith.minui" max "arith.maxui"
        shl "arith.shli" shr "arith.shrui" bit_and "arith.andi" bit_or "arith.ori"
    }

    comparisons! { eq "eq" ne "ne" lt "ult" le "ule" }

    pub fn compare(&self, predicate: &str, left: Value, right: Value) -> Value {
        match (predicate, self.known(left), self.known(right)) {
            ("ult", Some(left @ 0..), Some(right @ 0..)) => self.get(left < right),
            _ => self.with(|builder| builder.compare(predicate, left, right)),
        }
    }

    pub fn compare_floats(&self, predicate: &str, left: Value, right: Value) -> Value {
        let predicate = ("predicate", dialects::arith::FLOAT_PREDICATE.case(predicate));
        self.with(|builder| builder.value_with("arith.cmpf", &[&[left, right]], Type::I1, &[predicate]))
    }

    fn logic(&self, name: &str, sides: [Value; 2], neutral: bool) -> Value {
        match sides.map(|side| self.decided(side)) {
            [Some(left), _] => sides[usize::from(left == neutral)],
            [_, Some(right)] => sides[usize::from(right != neutral)],
            _ if sides[0] == sides[1] => sides[0],
            _ => self.apply(name, &sides),
        }
    }

    pub fn and(&self, left: impl Term, right: impl Term) -> Value {
        self.logic("arith.andi", [self.get(left), self.get(right)], true)
    }

    pub fn or(&self, left: impl Term, right: impl Term) -> Value {
        self.logic("arith.ori", [self.get(left), self.get(right)], false)
    }

    pub fn not(&self, flag: impl Term) -> Value {
        let flag = self.get(flag);
        self.decided(flag).map_or_else(|| self.apply("arith.xori", &[flag, self.get(true)]), |flag| self.get(!flag))
    }

    pub fn all(&self, flags: impl IntoIterator<Item = Value>) -> Value {
        flags.into_iter().fold(self.get(true), |all, flag| self.and(all, flag))
    }

    pub fn any(&self, flags: impl IntoIterator<Item = Value>) -> Value {
        flags.into_iter().fold(self.get(false), |any, flag| self.or(any, flag))
    }

    pub fn select(&self, condition: impl Term, then: impl Term, otherwise: impl Term) -> Value {
        let operands = [self.get(condition), self.get(then), self.get(otherwise)];
        self.decided(operands[0])
            .map_or_else(|| self.apply("arith.select", &operands), |holds| operands[2 - usize::from(holds)])
    }

    /// A select whose condition is hard to predict, so that it must not become a branch.
    pub fn blend(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        let chosen = self.select(condition, then, otherwise);
        if self.decided(condition).is_none() {
            self.with(|builder| builder.module.set_attr(builder.module.values[chosen].op, "unpredictable", Attr::UNIT));
        }
        chosen
    }

    /// From `index` to an unsigned integer, or back.
    pub fn convert(&self, term: impl Term, ty: Type) -> Value {
        let value = self.get(term);
        match self.ty(value) {
            from if from == ty => value,
            from if from == Type::I1
                && let Some(flag) = self.decided(value) =>
            {
                self.constant(Attr::int(flag.into(), ty))
            }
            _ => self.op("arith.index_castui", &[value], ty),
        }
    }

    /// Between any numbers. Integers are signed, but for `i1`.
    pub fn cast(&self, value: Value, ty: Type) -> Value {
        self.with(|builder| dialects::linalg_named::cast(builder, value, ty, builder.ty(value) == Type::I1))
            .unwrap_or(value)
    }

    pub fn to_index(&self, term: impl Term) -> Value {
        self.convert(term, Type::INDEX)
    }

    pub fn affine(&self, expr: &AffineExpr, dims: &[Value]) -> Value {
        match expr {
            AffineExpr::Dim(dim) => dims[*dim],
            AffineExpr::Symbol(_) => unreachable!("maps with symbols are refused"),
            &AffineExpr::Constant(value) => self.get(value),
            AffineExpr::Binary(op, sides) => {
                let [left, right] = sides.each_ref().map(|side| self.affine(side, dims));
                match op {
                    AffineOp::Add => self.add(left, right),
                    AffineOp::Mul => self.mul(left, right),
                    _ => {
                        let divisor = self.known(right).map_or(AffineExpr::Dim(1), AffineExpr::Constant);
                        self.with(|builder| builder.affine(&AffineExpr::Dim(0).binary(*op, divisor), &[left, right]))
                    }
                }
            }
        }
    }

    pub fn is_nonzero(&self, value: Value) -> Value {
        let (ty, zero) = (self.ty(value), self.number(0.0, self.ty(value)));
        match ty {
            _ if ty.is_complex() => self.op("complex.neq", &[value, zero], Type::I1),
            _ if ty.is_float() => self.compare_floats("une", value, zero),
            _ => self.ne(value, zero),
        }
    }

    /// The sum of two elements. For `i1` it is their disjunction.
    pub fn sum(&self, left: Value, right: Value) -> Value {
        let name = match self.ty(left) {
            ty if ty.is_complex() => "complex.add",
            ty if ty.is_float() => "arith.addf",
            ty if ty == Type::I1 => "arith.ori",
            _ => "arith.addi",
        };
        self.apply(name, &[left, right])
    }
}

/// Memory. An *array* is a memref of rank 1.
impl Code<'_> {
    pub fn load(&self, array: impl Term, position: impl Term) -> Value {
        self.load_at(self.get(array), &[self.get(position)])
    }

    pub fn load_at(&self, buffer: Value, indices: &[Value]) -> Value {
        self.with(|builder| builder.load(buffer, indices))
    }

    pub fn load_index(&self, array: impl Term, position: impl Term) -> Value {
        self.to_index(self.load(array, position))
    }

    /// An `index` is narrowed to the array's elements.
    pub fn store(&self, value: impl Term, array: impl Term, position: impl Term) {
        let array = self.get(array);
        self.store_at(self.convert(value, self.ty(array).element()), array, &[self.get(position)]);
    }

    pub fn store_at(&self, value: Value, buffer: Value, indices: &[Value]) {
        self.with(|builder| builder.store(value, buffer, indices));
    }

    pub fn sizes(&self, shaped: Value) -> Vec<Value> {
        let size = |dim| self.get(self.with(|builder| builder.size(shaped, dim)));
        (0..self.ty(shaped).rank()).map(size).collect()
    }

    pub fn length(&self, array: impl Term) -> Value {
        self.sizes(self.get(array))[0]
    }

    pub fn array(&self, length: impl Term, element: Type) -> Value {
        let length = [self.get(length)];
        self.with(|builder| builder.value_with("memref.alloc", &[&length, &[]], Type::memref(&[DYNAMIC], element), &[]))
    }

    pub fn filled_array(&self, length: impl Term, value: Value) -> Value {
        let array = self.array(length, self.ty(value));
        self.each(0, length, |position| self.store(value, array, position));
        array
    }

    /// An array of `element`s within an array of bytes.
    pub fn view(&self, bytes: Value, start: impl Term, length: impl Term, element: Type) -> Value {
        let (block, operands) = (self.with(|builder| builder.block), [bytes, self.get(start), self.get(length)]);
        let make = || self.op("memref.view", &operands, Type::memref(&[DYNAMIC], element));
        *self.scope.borrow_mut().views.entry((block, operands, element)).or_insert_with(make)
    }

    /// The memory of `buffer`, from `offset` elements on, in another shape.
    pub fn reinterpret(&self, buffer: Value, offset: Value, sizes: &[Value], strides: &[Value], ty: Type) -> Value {
        let (known_strides, known_offset) = ty.strides().unwrap_or_default();
        let split = |values: &[Value], known: &[i64]| {
            let entry = |(&value, &known)| if known == DYNAMIC { Mixed::Dynamic(value) } else { Mixed::Static(known) };
            Mixed::split(&values.iter().zip(known).map(entry).collect::<Vec<_>>())
        };
        let lists = [split(&[offset], &[known_offset]), split(sizes, ty.shape()), split(strides, &known_strides)];
        let attrs = [0, 1, 2].map(|list| (dialects::shaped::SLICE[list].1, lists[list].1));
        let groups: [&[Value]; 4] = [&[buffer], &lists[0].0, &lists[1].0, &lists[2].0];
        self.with(|builder| builder.value_with("memref.reinterpret_cast", &groups, ty, &attrs))
    }

    /// Copies the first `count` elements, in row-major order, between buffers without gaps.
    pub fn copy(&self, count: Value, source: Value, target: Value) {
        let [source, target] = [source, target].map(|buffer| {
            let ty = Type::memref(&[DYNAMIC], self.ty(buffer).element());
            self.reinterpret(buffer, self.get(0), &[count], &[self.get(1)], ty)
        });
        if self.ty(source) == self.ty(target) {
            self.effect("memref.copy", &[source, target]);
        } else {
            self.each(0, count, |position| self.store(self.load_index(source, position), target, position));
        }
    }

    pub fn free(&self, buffers: &[Value]) {
        buffers.iter().for_each(|&buffer| self.effect("memref.dealloc", &[buffer]));
    }
}

/// A block that has all but its terminator.
struct Arm {
    block: Block,
    /// The variables as they are at its start and at its end.
    before: Vec<Value>,
    after: Vec<Value>,
}

/// Variables and control flow.
impl Code<'_> {
    /// The variable lasts until the end of the current block.
    pub fn var(&self, initial: impl Term) -> Var {
        let value = self.get(initial);
        let variables = &mut self.scope.borrow_mut().variables;
        variables.push(value);
        Var(variables.len() - 1)
    }

    pub fn set(&self, variable: Var, term: impl Term) {
        let value = self.get(term);
        self.scope.borrow_mut().variables[variable.0] = value;
    }

    pub fn advance(&self, variable: Var, step: impl Term) {
        self.set(variable, self.add(variable, step));
    }

    /// Writes a new block. That of a loop has `leading` arguments, and then one for each variable.
    fn arm(&self, leading: Option<&[Type]>, body: &mut dyn FnMut(&[Value])) -> Arm {
        let outer = self.scope.borrow().variables.clone();
        let (block, args, home) = self.with(|builder| {
            let types = leading.map(|leading| [leading, &builder.module.types(&outer)].concat());
            let block = builder.module.add_block(&types.unwrap_or_default());
            (block, builder.module.blocks[block].args.clone(), std::mem::replace(&mut builder.block, block))
        });
        let before = leading.map_or(&outer[..], |leading| &args[leading.len()..]).to_vec();
        self.scope.borrow_mut().variables = before.clone();
        body(&args);
        self.with(|builder| builder.block = home);
        Arm { block, before, after: std::mem::replace(&mut self.scope.borrow_mut().variables, outer) }
    }

    /// Adds the op that holds `arms`, each of which ends with the terminator beside it.
    fn control(&self, name: &str, operands: &[Value], arms: &[(Arm, &str, Option<Value>)]) {
        let variables = &mut self.scope.borrow_mut().variables;
        let changes = |&number: &usize| arms.iter().any(|(arm, ..)| arm.before[number] != arm.after[number]);
        let (changed, kept): (Vec<usize>, Vec<usize>) = (0..variables.len()).partition(changes);
        let pick = |values: &[Value]| changed.iter().map(|&number| values[number]).collect::<Vec<_>>();
        let results = self.with(|builder| {
            let (inits, is_loop) = (pick(variables), name != "scf.if");
            let types = builder.module.types(&inits);
            let op = builder.add(name, &[operands, if is_loop { &inits } else { &[] }], &types, &[]);
            for (arm, terminator, condition) in arms {
                for &number in kept.iter().filter(|_| is_loop) {
                    builder.module.replace(arm.before[number], variables[number]);
                    builder.module.blocks[arm.block].args.retain(|arg| *arg != arm.before[number]);
                }
                let is_needless = !is_loop && types.is_empty() && builder.module.blocks[arm.block].ops.is_empty();
                let is_left_out = is_needless && !builder.module.ops[op].regions.is_empty();
                let inside = &mut Builder::new(builder.module, arm.block, builder.offset);
                inside.add(terminator, &[condition.as_slice(), &pick(&arm.after)], &[], &[]);
                let region =
                    builder.module.add_region(if is_left_out { &[] } else { std::slice::from_ref(&arm.block) });
                builder.module.push_region(op, region);
            }
            builder.module.op(op).results()
        });
        changed.iter().zip(results).for_each(|(&number, result)| variables[number] = result);
    }

    pub fn each(&self, start: impl Term, end: impl Term, body: impl FnMut(Value)) {
        self.each_by(start, end, 1, body);
    }

    pub fn each_by(&self, start: impl Term, end: impl Term, step: i64, mut body: impl FnMut(Value)) {
        let operands = [self.get(start), self.get(end), self.get(step)];
        match (self.known(operands[0]), self.known(operands[1])) {
            (Some(start), Some(end)) if end <= start => {}
            (Some(start), Some(end)) if end.saturating_sub(start) <= step => body(operands[0]),
            _ => {
                let arm = self.arm(Some(&[Type::INDEX]), &mut |args| body(args[0]));
                self.control("scf.for", &operands, &[(arm, "scf.yield", None)]);
            }
        }
    }

    /// Like [`each`](Self::each), and with `is_independent` the rounds may run at once.
    pub fn each_at_once(&self, is_independent: bool, start: impl Term, end: impl Term, mut body: impl FnMut(Value)) {
        if !is_independent {
            return self.each(start, end, body);
        }
        let operands = [self.get(start), self.get(end), self.get(1)];
        let arm = self.arm(Some(&[Type::INDEX]), &mut |args| body(args[0]));
        self.control("scf.for", &operands, &[(arm, "scf.yield", None)]);
        self.with(|builder| {
            let op = *builder.module.blocks[builder.block].ops.last().expect("the loop");
            builder.module.set_attr(op, crate::ssa::INDEPENDENT, Attr::UNIT);
        });
    }

    /// Loops over all the indices below `sizes`, the first outermost.
    pub fn nest(&self, sizes: &[Value], body: &mut dyn FnMut(&[Value])) {
        let Some((&size, inner)) = sizes.split_first() else { return body(&[]) };
        self.each(0, size, |counter| self.nest(inner, &mut |rest| body(&[&[counter], rest].concat())));
    }

    /// `body` cannot use the values that `condition` computes, except through variables.
    pub fn repeat(&self, mut condition: impl FnMut() -> Value, mut body: impl FnMut()) {
        let mut goes_on = None;
        let before = self.arm(Some(&[]), &mut |_| goes_on = Some(condition()));
        let after = self.arm(Some(&[]), &mut |_| body());
        self.control("scf.while", &[], &[(before, "scf.condition", goes_on), (after, "scf.yield", None)]);
    }

    /// `arm` is called with `true` and with `false`, unless the condition is decided.
    pub fn branch(&self, condition: impl Term, mut arm: impl FnMut(bool)) {
        let condition = self.get(condition);
        if let Some(holds) = self.decided(condition) {
            return arm(holds);
        }
        let arms = [true, false].map(|holds| (self.arm(None, &mut |_| arm(holds)), "scf.yield", None));
        self.control("scf.if", &[condition], &arms);
    }

    pub fn when(&self, condition: impl Term, mut body: impl FnMut()) {
        self.branch(condition, |holds| holds.then(&mut body).unwrap_or_default());
    }

    /// Writes the body of another function into `block`.
    pub(super) fn elsewhere<T>(&self, block: Block, body: impl FnOnce() -> T) -> T {
        let scope = self.scope.replace(Scope::new(block));
        let home = self.with(|builder| std::mem::replace(&mut builder.block, block));
        let result = body();
        self.with(|builder| builder.block = home);
        self.scope.replace(scope);
        result
    }
}

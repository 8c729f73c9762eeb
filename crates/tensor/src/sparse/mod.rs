//! Sparse tensors: their storage, and the loops over them.

pub mod build;
pub mod kernel;
mod presence;
pub mod storage;

use terrace_mlir::*;

/// Shorthands for index arithmetic and scratch memory.
pub trait Emit {
    fn plus(&mut self, left: Value, right: i64) -> Value;
    /// `outer * size + inner`.
    fn inside(&mut self, outer: Value, size: Value, inner: Value) -> Value;
    fn choose(&mut self, condition: Value, then: Value, otherwise: Value) -> Value;
    fn convert(&mut self, value: Value, ty: Type) -> Value;
    fn index_at(&mut self, array: Value, position: Value) -> Value;
    fn zeros(&mut self, length: Value, element: Type) -> Value;
    /// Adds one to an element, and returns what it was.
    fn bump(&mut self, array: Value, position: Value) -> Value;
    fn each(&mut self, range: [Value; 2], body: &mut dyn FnMut(&mut Builder, Value));
    fn when(&mut self, condition: Value, body: &mut dyn FnMut(&mut Builder));
    fn release(&mut self, buffers: &[Value]);
}

impl Emit for Builder<'_> {
    fn plus(&mut self, left: Value, right: i64) -> Value {
        let right = self.index(right);
        self.apply("arith.addi", &[left, right])
    }

    fn inside(&mut self, outer: Value, size: Value, inner: Value) -> Value {
        let start = self.apply("arith.muli", &[outer, size]);
        self.apply("arith.addi", &[start, inner])
    }

    fn choose(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.apply("arith.select", &[condition, then, otherwise])
    }

    fn convert(&mut self, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty { value } else { self.value("arith.index_castui", &[value], ty) }
    }

    fn index_at(&mut self, array: Value, position: Value) -> Value {
        let stored = self.load(array, &[position]);
        self.convert(stored, Type::INDEX)
    }

    fn zeros(&mut self, length: Value, element: Type) -> Value {
        let (array, zero) = (
            self.value_with("memref.alloc", &[&[length], &[]], Type::memref(&[DYNAMIC], element), &[]),
            self.number(0.0, element),
        );
        self.nest(&[length], &mut |builder, position| builder.store(zero, array, position));
        array
    }

    fn bump(&mut self, array: Value, position: Value) -> Value {
        let old = self.load(array, &[position]);
        let new = self.plus(old, 1);
        self.store(new, array, &[position]);
        old
    }

    fn each(&mut self, range: [Value; 2], body: &mut dyn FnMut(&mut Builder, Value)) {
        self.for_loop(range, &[], &mut |builder, counter, _| {
            body(builder, counter);
            Vec::new()
        });
    }

    fn when(&mut self, condition: Value, body: &mut dyn FnMut(&mut Builder)) {
        let op = self.effect("scf.if", &[condition]);
        let (mut inside, _) = self.region(op, &[]);
        body(&mut inside);
        inside.effect("scf.yield", &[]);
        let otherwise = self.module.add_region(&[]);
        self.module.push_region(op, otherwise);
    }

    fn release(&mut self, buffers: &[Value]) {
        buffers.iter().for_each(|&buffer| _ = self.effect("memref.dealloc", &[buffer]));
    }
}

/// Takes the coordinates and the value of one entry.
pub type Sink<'a> = &'a mut dyn FnMut(&mut Builder, &[Value], Value);

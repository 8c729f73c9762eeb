//! Translates a module without tensors into SSA IR.
//!
//! A value becomes a few *parts*: a complex number two, a memref those of upstream's descriptor, anything else one.
//! A vector of any rank is one flat vector, and `vscale` is 1.

mod addresses;
mod affine;
mod arith;
mod complex;
mod control;
mod functions;
mod grid;
mod helpers;
mod llvm;
mod memref;
mod threads;
mod types;
mod vector;
mod vector_memory;

use crate::Options;
use terrace_ir::{self as ir, Align, Flags, IntPredicate, Intrinsic, Opcode, Type, Value};
use terrace_mlir::{self as mlir, DYNAMIC, Mixed, OpRef};
use terrace_support::{HashMap, IdVec, Result, SmallVec, smallvec};

pub use functions::to_ssa;
pub(crate) use grid::INDEPENDENT;
pub use grid::{KERNEL_CODE, KERNEL_PREFIX, LAUNCHER};

type Parts = SmallVec<[Value; 2]>;

/// The lowering of one function.
struct Lowering<'a> {
    source: &'a mlir::Module,
    b: ir::Builder<'a>,
    parts: &'a mut IdVec<mlir::Value, Parts>,
    options: Options,
    /// The fast-math flags of the op at hand.
    flags: Flags,
    /// The mask and the passed-through value of the `vector.mask` around the op at hand.
    mask: Option<(Value, Option<Value>)>,
}

/// Every index below `shape`, in row-major order.
pub(crate) fn positions(shape: &[i64]) -> impl Iterator<Item = Vec<i64>> {
    (0..mlir::product(shape)).map(move |mut rest| {
        let mut position = shape.to_vec();
        for index in position.iter_mut().rev() {
            (*index, rest) = (rest % *index, rest / *index);
        }
        position
    })
}

fn not_lowered<T>(op: OpRef) -> Result<T> {
    Err(op.unsupported("cannot be lowered"))
}

impl Lowering<'_> {
    /// Returns the parts of all its results.
    fn operation(&mut self, op: OpRef) -> Result<Parts> {
        let args = op.all_blocks().flat_map(|block| &self.source.blocks[block].args);
        for &value in args.chain(&op.results()) {
            types::check(op, self.source.ty(value))?;
        }
        let stated = op.int("fastmath") | op.int("fastmathFlags");
        self.flags = if self.options.fast_math {
            Flags::FAST
        } else {
            Flags::from_bits_retain(stated as u16 * Flags::REASSOC.bits())
        };
        match op.name().split('.').next().filter(|_| !op.is(mlir::Traits::UNKNOWN)).unwrap_or_default() {
            "arith" | "math" | "index" => self.arith(op),
            "complex" => self.complex(op),
            "scf" | "cf" => self.control(op),
            "affine" => self.affine(op),
            "func" => self.func(op),
            "memref" | "bufferization" => self.memref(op),
            "vector" => self.vector(op),
            "llvm" => self.llvm(op),
            "ub" => Ok(self.part_types(&op.result_types()).into_iter().map(|ty| self.b.module.poison(ty)).collect()),
            "builtin" if op.operands().len() == 1 && op.results().len() == 1 => self.reinterpret(op),
            _ => not_lowered(op),
        }
    }

    /// An `unrealized_conversion_cast` between types that are the same in SSA IR.
    fn reinterpret(&mut self, op: OpRef) -> Result<Parts> {
        if self.ty(op.operand_type(0)) != self.ty(op.result_type()) {
            return not_lowered(op);
        }
        let whole = self.pack(op.operand_type(0), &self.all(op.operands()));
        Ok(self.unpack(op.result_type(), whole))
    }

    fn bind(&mut self, values: &[mlir::Value], mut parts: &[Value]) {
        for &value in values {
            self.parts[value] =
                parts.split_off(..types::part_count(self.source.ty(value))).expect("parts for each value").into();
        }
    }

    fn one(&self, value: mlir::Value) -> Value {
        self.parts[value][0]
    }

    fn get(&self, op: OpRef, operand: &str) -> Value {
        self.one(op.operand(operand))
    }

    fn all(&self, values: &[mlir::Value]) -> Parts {
        values.iter().flat_map(|&value| &self.parts[value]).copied().collect()
    }

    fn index(&self, value: i64) -> Value {
        self.b.module.int(Type::I64, value)
    }

    fn mixed(&self, entries: Vec<Mixed>) -> Vec<Value> {
        let value = |entry| match entry {
            Mixed::Static(constant) => self.index(constant),
            Mixed::Dynamic(value) => self.one(value),
        };
        entries.into_iter().map(value).collect()
    }

    fn call(&mut self, name: &str, result: Type, args: &[Value]) -> Value {
        self.b.call_library(name, result, args).into()
    }
}

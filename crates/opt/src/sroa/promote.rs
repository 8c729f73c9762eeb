//! Replaces the loads and stores of a slot with the values of its pieces.

use super::pieces::{Piece, Pieces};
use super::survey::{Access, Kind, Slot};
use crate::bytes;
use crate::debug_values::part_of_variable;
use crate::ssa::SsaBuilder;
use crate::unit::Flow;
use terrace_ir::*;

/// What a piece holds in the block that last accessed it.
#[derive(Clone, Copy, Default)]
struct Current {
    block: Block,
    value: Value,
    /// Where this block's entry in `assignments` is, if it has one.
    assignment: Option<usize>,
}

pub struct Promoter<'a> {
    module: &'a Module,
    flow: &'a Flow,
    ssa: SsaBuilder<'a>,
    has_cycle: bool,
    current: Vec<Current>,
    /// A piece, a block that assigns it, and its value at the block's end.
    assignments: Vec<(usize, Block, Value)>,
    /// A piece, a block that reads it before assigning it, and the instruction that stands for that value.
    reads: Vec<(usize, Block, Inst)>,
}

impl<'a> Promoter<'a> {
    pub fn new(module: &'a Module, flow: &'a Flow) -> Self {
        let ssa = SsaBuilder::new(module, flow);
        Self {
            module,
            flow,
            ssa,
            has_cycle: flow.has_cycle(),
            current: Vec::new(),
            assignments: Vec::new(),
            reads: Vec::new(),
        }
    }

    pub fn promote(&mut self, function: &mut Function, slot: &Slot, pieces: &Pieces, accesses: &[Access]) {
        self.current.clear();
        self.current.resize(pieces.all.len(), Current::default());
        self.assignments.clear();
        self.reads.clear();
        for access in accesses {
            match access.kind {
                Kind::Load => self.load(function, pieces, access),
                Kind::Store => self.store(function, slot, pieces, access),
                _ => {
                    // A new life forgets the old value, which would otherwise be carried round a loop.
                    let block = function.block_of(access.inst);
                    if self.has_cycle
                        && block != Function::ENTRY
                        && pieces.all.len() <= 16
                        && function.intrinsic(access.inst) == Some(Intrinsic::LifetimeStart)
                    {
                        let scalars = pieces.all.iter().enumerate().filter(|(_, piece)| !piece.ty.is_void());
                        scalars.for_each(|(index, _)| self.assign(index, block, Value::NONE));
                    }
                    function.delete(access.inst);
                }
            }
        }
        if pieces.all.len() > 1 {
            self.assignments.sort_by_key(|assignment| assignment.0);
            self.reads.sort_by_key(|read| read.0);
        }
        let (module, mut rest) = (self.module, &self.assignments[..]);
        for reads in self.reads.chunk_by(|a, b| a.0 == b.0) {
            let (index, piece) = (reads[0].0, &pieces.all[reads[0].0]);
            rest = &rest[rest.partition_point(|assignment| assignment.0 < index)..];
            let assignments = &rest[..rest.partition_point(|assignment| assignment.0 == index)];
            let value_of = |value: Value| value.some().unwrap_or_else(|| module.undef(piece.ty));
            let reaches_all =
                |only: Block| reads.iter().all(|read| self.flow.dominators().strictly_dominates(only, read.1));
            match *assignments {
                [] => reads.iter().for_each(|read| function.replace(read.2, module.undef(piece.ty))),
                [(_, only, value)] if reaches_all(only) => {
                    reads.iter().for_each(|read| function.replace(read.2, value_of(value)))
                }
                _ => {
                    let scope =
                        assignments.iter().take(2).map(|assignment| assignment.1).rfind(|&block| reaches_all(block));
                    self.ssa.begin(
                        piece.ty,
                        scope.unwrap_or(Function::ENTRY),
                        assignments.iter().map(|&(_, block, value)| (block, value_of(value))),
                    );
                    for &(_, block, stand_in) in reads {
                        let value = self.ssa.at_start(function, block);
                        function.replace(stand_in, value);
                    }
                    self.ssa.finish(function);
                    for &phi in self.ssa.phis.iter().take_while(|_| !slot.declarations.is_empty()) {
                        // The block's own assignments come later, though they may have their records already.
                        let start = function.body_start(function.block_of(phi));
                        function.prepend_records(start, describe(module, slot, piece, phi.into()));
                    }
                }
            }
        }
    }

    /// `NONE` stands for `undef`, which is seldom needed and costs a look-up.
    fn assign(&mut self, piece: usize, block: Block, value: Value) {
        let current = &mut self.current[piece];
        let assignment = current.assignment.filter(|_| current.block == block).unwrap_or(self.assignments.len());
        self.assignments.resize(self.assignments.len().max(assignment + 1), (piece, block, value));
        self.assignments[assignment].2 = value;
        *current = Current { block, value, assignment: Some(assignment) };
    }

    fn read(&mut self, function: &mut Function, index: usize, ty: Type, block: Block, stand_in: Option<Inst>) -> Value {
        if self.current[index].block != block {
            let stand_in = stand_in.unwrap_or_else(|| function.create(Op::new(Opcode::Placeholder, ty), &[]));
            self.reads.push((index, block, stand_in));
            self.current[index] = Current { block, value: stand_in.into(), assignment: None };
        }
        self.current[index].value.some().unwrap_or_else(|| self.module.undef(ty))
    }

    fn load(&mut self, function: &mut Function, pieces: &Pieces, access: &Access) {
        let (block, range) = (function.block_of(access.inst), pieces.under(access));
        let mut result = Value::NONE;
        for index in range.clone() {
            let piece = &pieces.all[index];
            let is_exact = range.len() == 1 && piece.ty == access.ty;
            let whole = self.read(function, index, piece.ty, block, is_exact.then_some(access.inst));
            let mut builder = Builder::before(self.module, function, access.inst);
            result = if is_exact {
                whole
            } else if range.len() == 1 {
                bytes::extract(&mut builder, whole, (access.offset - piece.offset).into(), access.ty)
            } else {
                let (start, ty) = overlap(piece, access);
                let part = bytes::extract(&mut builder, whole, (start - piece.offset).into(), ty);
                let widened = builder.cast(Opcode::ZExt, part, access.ty);
                let placed = builder.binary_with(
                    Opcode::Shl,
                    Flags::NUW,
                    widened,
                    self.module.int(access.ty, (8 * (start - access.offset)).into()),
                );
                result.some().map_or(placed, |lower| builder.binary_with(Opcode::Or, Flags::DISJOINT, placed, lower))
            };
        }
        if result != access.inst.into() {
            function.replace(access.inst, result);
        }
    }

    fn store(&mut self, function: &mut Function, slot: &Slot, pieces: &Pieces, access: &Access) {
        let (block, range, stored) =
            (function.block_of(access.inst), pieces.under(access), function.operand(access.inst, 0));
        for index in range.clone() {
            let piece = &pieces.all[index];
            let (start, ty) = overlap(piece, access);
            let old = (ty.width() < 8 * piece.size).then(|| self.read(function, index, piece.ty, block, None));
            let mut builder = Builder::before(self.module, function, access.inst);
            let part = if range.len() == 1 {
                stored
            } else {
                bytes::extract(&mut builder, stored, (start - access.offset).into(), ty)
            };
            let value = match old {
                Some(old) => bytes::insert(&mut builder, old, (start - piece.offset).into(), part),
                None => bytes::reinterpret(&mut builder, part, piece.ty),
            };
            self.assign(index, block, value);
            describe(self.module, slot, piece, value)
                .for_each(|record| function.add_record(Position::Before(access.inst), record));
        }
        function.delete(access.inst);
    }
}

/// Where the bytes that a piece and an access share start, and the integer type of that size.
fn overlap(piece: &Piece, access: &Access) -> (u32, Type) {
    let start = piece.offset.max(access.offset);
    (start, Type::int(8 * (piece.end().min(access.offset + access.size) - start)))
}

/// The records that tell a debugger that the slot's variables have `value`.
#[inline]
fn describe(module: &Module, slot: &Slot, piece: &Piece, value: Value) -> impl Iterator<Item = DebugRecord> {
    slot.declarations.iter().filter_map(move |declaration| {
        let is_whole = piece.offset == 0 && module.alloc_size(piece.ty) == u64::from(slot.size);
        let expression = part_of_variable(module, declaration, (!is_whole).then_some((piece.offset, piece.size)))?;
        Some(DebugRecord {
            kind: RecordKind::Value,
            values: [value].into_iter().collect(),
            expression,
            ..declaration.clone()
        })
    })
}

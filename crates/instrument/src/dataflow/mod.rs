//! The data-flow sanitizer: a label of eight bits for each value and each byte of memory. A result has the union of the
//! labels that went into it, and a loaded value also has those of its address. Each field of a struct has its own.

mod abi_list;
mod calls;
mod symbols;

pub use abi_list::AbiList;

use crate::accesses::{Access, Bulk, Masked};
use crate::runtime::{self, Area};
use crate::shadow::{self, Companions, Mapping, mirror, union};
use terrace_ir::*;
use terrace_support::{HashMap, HashSet, Result};

const LABEL: Type = Type::I8;

pub struct Tool {
    arguments: Area,
    result: Area,
    /// The functions that pass no labels, each with the rule for its calls if it has one.
    native: HashMap<GlobalId, Option<abi_list::Category>>,
    /// The functions that store and return no labels.
    unlabelled: HashSet<GlobalId>,
}

struct Walker<'a> {
    b: Builder<'a>,
    tool: &'a Tool,
    labels: Companions,
}

fn label_type(module: &Module, ty: Type) -> Type {
    shadow::map_leaves(module, ty, &|_| LABEL)
}

/// The union of the labels of `size` bytes.
fn load_label(b: &mut Builder, shadow: Value, size: u64) -> Value {
    let width = 1 << size.clamp(1, 8).ilog2();
    let mut all = b.module.zero(Type::int(8 * width as u32));
    for offset in (0..size).step_by(width as usize) {
        let place = b.offset(shadow, offset.min(size - width));
        let part = b.load(b.type_of(all), place, Align::ONE);
        all = union(b, all, part);
    }
    for shift in [32, 16, 8].into_iter().filter(|&shift| shift < 8 * width) {
        let upper = b.binary_int(Opcode::LShr, all, shift as i64);
        all = union(b, all, upper);
    }
    b.resize(Opcode::ZExt, all, LABEL)
}

impl Tool {
    pub fn instrument(&self, b: Builder) {
        let order = shadow::walking_order(b.function);
        let mut walker = Walker { tool: self, labels: Companions::new(b.function), b };
        walker.enter_function();
        order.into_iter().for_each(|inst| walker.visit(inst));
        let phis = walker.labels.take_phis();
        shadow::complete_phis(&mut walker, |walker| &mut walker.b, phis, |walker, value| walker.label(value));
    }
}

impl Walker<'_> {
    /// A label for each part of the value.
    fn label(&self, value: Value) -> Value {
        let own = self.labels.get(value).filter(|_| !self.tool.unlabelled.contains(&self.b.function.id));
        own.unwrap_or_else(|| self.b.module.zero(label_type(self.b.module, self.b.type_of(value))))
    }

    /// One label for all parts of all the values.
    fn joined(&mut self, values: &[Value]) -> Value {
        let labels: Vec<Value> =
            values.iter().filter(|value| value.as_inst().is_some()).map(|&value| self.label(value)).collect();
        labels.into_iter().fold(self.b.module.zero(LABEL), |all, label| {
            let own = shadow::collapse(&mut self.b, label, LABEL, &|_, leaf| leaf);
            union(&mut self.b, all, own)
        })
    }

    /// Gives every part of the result one label.
    fn define(&mut self, inst: Inst, label: Value) {
        let ty = label_type(self.b.module, self.b.function.ty(inst));
        self.labels.set(inst, shadow::spread(&mut self.b, ty, &|_, _| label));
    }

    fn visit(&mut self, inst: Inst) {
        let (op, operands): (Op, Vec<Value>) = (self.b.function.op(inst), self.b.function.operands(inst).collect());
        let ty = label_type(self.b.module, op.ty);
        self.b.move_before(inst);
        match op.opcode {
            Opcode::Phi => self.labels.add_phi(self.b.function, inst, ty),
            Opcode::Ret => self.leave_function(inst),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => self.call(inst),
            Opcode::Alloca | Opcode::LandingPad | Opcode::CatchPad | Opcode::CleanupPad | Opcode::CatchSwitch => {}
            Opcode::ExtractValue | Opcode::InsertValue => {
                let count = if op.opcode == Opcode::InsertValue { 2 } else { 1 };
                let labels: Vec<Value> = operands[..count].iter().map(|&operand| self.label(operand)).collect();
                self.labels.set(inst, mirror(&mut self.b, inst, ty, &labels));
            }
            Opcode::Select if self.b.type_of(operands[0]) == Type::I1 => {
                let [then, otherwise] = [1, 2].map(|side| self.joined(&operands[side..=side]));
                let (chosen, condition) = (self.b.select(operands[0], then, otherwise), self.label(operands[0]));
                let label = union(&mut self.b, chosen, condition);
                self.define(inst, label);
            }
            _ if let Some(access) = Access::of(&self.b, inst) => self.access(inst, access),
            _ if let Some(bulk) = Bulk::of(&self.b, inst) => {
                let target = Mapping::BYTES.apply(&mut self.b, bulk.target);
                let source = match bulk.source {
                    Some(source) => Mapping::BYTES.apply(&mut self.b, source),
                    None => self.label(operands[1]),
                };
                mirror(&mut self.b, inst, Type::VOID, &[target, source]);
            }
            _ if let Some(masked) = Masked::of(&self.b, inst) => self.masked(inst, masked),
            _ if op.ty.is_void() => {}
            _ => {
                let label = self.joined(&operands);
                self.define(inst, label);
            }
        }
    }

    fn access(&mut self, inst: Inst, Access { pointer, ty, writes, .. }: Access) {
        let (op, size) = (self.b.function.op(inst), self.b.module.store_size(ty));
        if writes {
            // A value and its label cannot change in one step, so what is stored atomically has none.
            let is_plain = op.atomicity().ordering == Ordering::NotAtomic;
            let label = self.joined(is_plain.then(|| self.b.function.operand(inst, 0)).as_slice());
            let (place, length) =
                (Mapping::BYTES.apply(&mut self.b, pointer), self.b.module.int(Type::I64, size as i64));
            shadow::fill(&mut self.b, place, label, length);
        } else {
            shadow::move_after(&mut self.b, inst);
            let place = Mapping::BYTES.apply(&mut self.b, pointer);
            let (stored, address) = (load_label(&mut self.b, place, size), self.label(pointer));
            let label = union(&mut self.b, stored, address);
            self.define(inst, label);
        }
    }

    /// The lanes that are off use a slot that nothing else does.
    fn masked(&mut self, inst: Inst, masked: Masked) {
        let (module, lane) = (self.b.module, self.b.type_of(masked.data).scalar());
        let mut label =
            if masked.writes { self.label(masked.data) } else { self.joined(&[masked.pointer, masked.data]) };
        let (size, spare) = (module.store_size(lane), self.b.stack_slot(lane, Align::ONE));
        let length = module.int(Type::I64, size as i64);
        shadow::fill(&mut self.b, spare, module.zero(LABEL), length);
        masked.each_lane(&mut self.b, |b, is_on, access| {
            let own = Mapping::BYTES.apply(b, access.pointer);
            let place = b.select(is_on, own, spare);
            if masked.writes {
                shadow::fill(b, place, label, length);
            } else {
                let stored = load_label(b, place, size);
                label = union(b, label, stored);
            }
        });
        if !masked.writes {
            self.define(inst, label);
        }
    }
}

//! The language-specific data area (LSDA) of the Itanium C++ ABI, which other languages' personalities read too.
//!
//! It maps each range of code to a landing pad and a chain of actions. An action names a type to catch, by
//! a positive index into the table of types, or a list of permitted types, by a negative offset.

use super::ModuleEmitter;
use gimli::constants as dw;
use terrace_ir::{Function, GlobalId, Inst, Module, Value};
use terrace_mc::{self as mc, Attribute, Label, Section, Stream, Symbol, push_signed, push_unsigned};
use terrace_support::{HashMap, HashSet, Result};

pub(super) const RELATIVE: u8 = dw::DW_EH_PE_pcrel.0 | dw::DW_EH_PE_sdata4.0;
/// The address of a slot that holds the pointer, so that the table itself needs no relocation at load time.
pub(super) const RELATIVE_INDIRECT: u8 = RELATIVE | dw::DW_EH_PE_indirect.0;

/// One more than the offset of a landing pad's first action, or zero if it only cleans up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PadAction(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pad {
    pub label: Label,
    pub action: PadAction,
}

/// One function's types and actions.
#[derive(Default)]
pub struct ExceptionTable {
    types: Vec<Value>,
    id_of_type: HashMap<Value, i32>,
    filters: Vec<u8>,
    id_of_filter: HashMap<Value, i32>,
    actions: Vec<u8>,
    /// By the type id and the rest of the chain, which lets chains share their tails.
    known_actions: HashMap<(i32, u32), u32>,
}

impl ExceptionTable {
    /// The value of `llvm.eh.typeid.for`, and of the selector when a `catch` of this type is taken.
    pub fn type_id(&mut self, type_info: Value) -> i32 {
        *self.id_of_type.entry(type_info).or_insert_with(|| {
            self.types.push(type_info);
            self.types.len() as i32
        })
    }

    /// Records the clauses of a `landingpad`.
    pub fn pad_action(&mut self, module: &Module, function: &Function, landing_pad: Inst) -> PadAction {
        let is_cleanup = function.op(landing_pad).aux != 0;
        let mut chain = if is_cleanup && function.operand_count(landing_pad) != 0 { self.action(0, 0) } else { 0 };
        for clause in function.operands(landing_pad).rev() {
            let id =
                if module.type_of(clause).is_array() { self.filter_id(module, clause) } else { self.type_id(clause) };
            chain = self.action(id, chain);
        }
        PadAction(chain)
    }

    fn filter_id(&mut self, module: &Module, filter: Value) -> i32 {
        if let Some(&id) = self.id_of_filter.get(&filter) {
            return id;
        }
        let id = -1 - self.filters.len() as i32;
        for type_info in (0..).map_while(|index| module.element(filter, index)) {
            let type_id = self.type_id(type_info);
            push_unsigned(&mut self.filters, type_id as u64);
        }
        self.filters.push(0);
        self.id_of_filter.insert(filter, id);
        id
    }

    fn action(&mut self, id: i32, next: u32) -> u32 {
        *self.known_actions.entry((id, next)).or_insert_with(|| {
            let start = self.actions.len() as u32 + 1;
            push_signed(&mut self.actions, id.into());
            let to_next = if next == 0 { 0 } else { i64::from(next - 1) - self.actions.len() as i64 };
            push_signed(&mut self.actions, to_next);
            start
        })
    }
}

/// A pointer that exception tables reach indirectly.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    Personality(GlobalId),
    TypeInfo(GlobalId),
}

impl ModuleEmitter<'_> {
    /// Writes the table. Each region runs up to the next, the first from the function's start, the last to `end`.
    pub(super) fn emit_exception_table(
        &self,
        stream: &mut Stream,
        table: &ExceptionTable,
        regions: &[(Label, Option<Pad>)],
        end: Label,
        slots: &mut Vec<Slot>,
    ) -> Result<()> {
        let [after_types_offset, types_end, sites_start, sites_end] = [(); 4].map(|()| stream.new_label());
        let function_start = regions[0].0;
        stream.integer(dw::DW_EH_PE_omit.0.into(), 1);
        if table.actions.is_empty() {
            stream.integer(dw::DW_EH_PE_omit.0.into(), 1);
        } else {
            stream.integer(RELATIVE_INDIRECT.into(), 1);
            stream.uleb128(mc::Value::difference(types_end, after_types_offset));
            stream.bind(after_types_offset);
        }
        stream.integer(dw::DW_EH_PE_uleb128.0.into(), 1);
        stream.uleb128(mc::Value::difference(sites_end, sites_start));
        stream.bind(sites_start);
        for (index, &(start, pad)) in regions.iter().enumerate() {
            stream.uleb128(mc::Value::difference(start, function_start));
            stream.uleb128(mc::Value::difference(regions.get(index + 1).map_or(end, |next| next.0), start));
            stream.uleb128(pad.map_or(mc::Value::constant(0), |pad| mc::Value::difference(pad.label, function_start)));
            stream.uleb128(mc::Value::constant(pad.map_or(0, |pad| pad.action.0.into())));
        }
        stream.bind(sites_end);
        stream.bytes(&table.actions);
        for &type_info in table.types.iter().rev() {
            if self.module.is_zero(type_info) {
                stream.integer(0, 4);
                continue;
            }
            let slot = Slot::TypeInfo(self.named_global(type_info, "a landing pad's clause")?);
            let here = stream.here();
            stream.value(mc::Value::difference(self.slot_symbol(slot), here), 4);
            slots.push(slot);
        }
        stream.bind(types_end);
        stream.bytes(&table.filters);
        Ok(())
    }

    pub(super) fn named_global(&self, value: Value, what: &str) -> Result<GlobalId> {
        value
            .as_global()
            .ok_or_else(|| terrace_support::Diagnostic::unsupported(format!("{what} that is not a global")))
    }

    pub(super) fn slot_symbol(&self, slot: Slot) -> Symbol {
        match slot {
            Slot::Personality(global) if !self.module.global(global).linkage.is_local() => {
                self.derived_symbol("DW.ref.", global, "")
            }
            Slot::Personality(global) | Slot::TypeInfo(global) => self.derived_symbol(".L", global, ".DW.slot"),
        }
    }

    pub(super) fn emit_pointer_slots<'s>(&self, stream: &mut Stream, slots: impl Iterator<Item = &'s Slot>) {
        let mut emitted = HashSet::default();
        for &slot @ (Slot::Personality(global) | Slot::TypeInfo(global)) in slots {
            let symbol = self.slot_symbol(slot);
            if !emitted.insert(symbol) {
                continue;
            }
            let mut section = Section::named(b".data.rel.ro");
            // When all files share one slot for a personality, the linker can merge their common unwind entries.
            if !self.context.is_private(symbol) {
                section = Section::named(&[b".data.", self.context.name(symbol)].concat()).in_group(Some(symbol));
                for attribute in [Attribute::Weak, Attribute::Hidden, Attribute::Object] {
                    stream.declare(symbol, attribute);
                }
                stream.set_size(symbol, mc::Value::constant(8));
            }
            stream.switch_section(self.context.section(section));
            stream.align(8);
            stream.define(symbol);
            stream.value(mc::Value::of(self.symbol(global)), 8);
        }
    }
}

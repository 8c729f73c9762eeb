//! Where values are, in the terms of debug information.

use super::{Architecture, ArgPlace, Constant, Frame, Tables};
use crate::debug::{Spot, ValuePlaces};
use crate::select::Selection;
use terrace_ir::*;
use terrace_machine::*;

/// A finished selection. Recipes that are added now come after all that have code. No slot may be added: it would
/// renumber those of spills, and the order of the code depends on their numbers.
pub struct Places<'p, 'a>(pub &'p mut Selection<'a>);

impl Places<'_, '_> {
    fn recipe(&mut self, constant: Constant) -> Place {
        Place::Recipe(self.0.tables.recipe(constant))
    }

    fn constant(&self, value: Value) -> Option<Constant> {
        let module = self.0.module;
        if let Some(bits) = module.as_bits(value).or(module.is_zero(value).then_some(0)) {
            return u64::try_from(bits).ok().map(|bits| Constant::Int(bits as i64));
        }
        // Naming a symbol that the file does not keep could make the link fail.
        let (base, offset) = module.split_offset(value);
        let id = base.as_global()?;
        let global = module.global(id);
        let is_kept = global.as_variable().is_some() && !global.removed && !global.is_declaration();
        (is_kept && global.thread_local.is_none() && global.linkage != Linkage::AvailableExternally)
            .then_some(Constant::Address(self.0.setup.emitter.symbol(id).into(), offset.try_into().ok()?))
    }
}

impl ValuePlaces for Places<'_, '_> {
    fn machine(&self) -> &MachineFunction {
        &self.0.machine
    }

    fn place_of(&mut self, value: Value) -> Option<Place> {
        let Selection { function, objects, regs, demanded, .. } = &*self.0;
        let Some(inst) = value.as_inst() else { return self.constant(value).map(|constant| self.recipe(constant)) };
        let reg = match function.opcode(inst) {
            Opcode::Alloca if let Some(slot) = objects.get_or_default(inst).some() => {
                return Some(self.recipe(Constant::SlotAddress(slot, 0)));
            }
            Opcode::ExtractValue if function.has_inst(inst) => {
                let [whole, index] = function.operand_array(inst);
                Reg(regs[whole.as_inst()?].some()?.0 + index.as_small_int()? as u32)
            }
            _ if function.ty(inst).is_aggregate() => return None,
            _ => regs[inst].some()?,
        };
        (demanded.contains(reg) || function.opcode(inst) == Opcode::Phi).then_some(Place::Reg(reg))
    }

    fn incoming_place(&mut self, arg: Inst) -> Option<Place> {
        match *self.0.params.places.get(arg.0 as usize)? {
            ArgPlace::Reg(reg) => Some(Place::Reg(reg)),
            _ => self.0.machine.regs[self.0.regs[arg].some()?].recipe.some().map(Place::Recipe),
        }
    }
}

pub fn describe_place<A: Architecture>(place: Place, tables: &Tables, frame: &A::Frame) -> Option<Spot> {
    Some(match place {
        Place::Reg(reg) => A::dwarf_register(reg).map(|(number, is_general)| Spot::Register { number, is_general })?,
        Place::Slot(slot) => Spot::InFrame(frame.offset_from_caller(slot)),
        Place::Recipe(recipe) => match tables.constants[recipe] {
            Constant::Int(number) => Spot::Number(number),
            Constant::Zeros => Spot::Number(0),
            Constant::Address(target, offset) => Spot::Address(terrace_mc::Value::of(target).offset(offset.into())),
            Constant::SlotAddress(slot, offset) => {
                Spot::FrameAddress(frame.offset_from_caller(slot) + i64::from(offset))
            }
            Constant::Argument(slot, _) => Spot::InFrame(frame.offset_from_caller(slot)),
            _ => return None,
        },
    })
}

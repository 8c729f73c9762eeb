//! Where values are, in the terms of debug information.

use super::*;
use crate::abi::ArgPlace;
use crate::frame::Frame;
use terrace_codegen::debug::{Spot, ValuePlaces};
use terrace_support::IdVec;

/// A finished selection. Recipes that are added now come after all that have code. No slot may be added: it would
/// renumber those of spills, and the order of the code depends on their numbers.
pub struct Places<'p, 'a> {
    pub selection: &'p Selection<'a>,
    pub setup: Setup<'a>,
    pub constants: &'p mut IdVec<Recipe, Constant>,
    pub recipes: &'p mut HashMap<Constant, Recipe>,
    pub params: &'p Arguments,
}

impl Places<'_, '_> {
    fn recipe(&mut self, constant: Constant) -> Place {
        Place::Recipe(*self.recipes.entry(constant).or_insert_with(|| self.constants.push(constant)))
    }

    fn constant(&self, value: Value) -> Option<Constant> {
        let module = self.selection.module;
        if let Some(bits) = module.as_bits(value).or(module.is_zero(value).then_some(0)) {
            return u64::try_from(bits).ok().map(|bits| Constant::Int(bits as i64));
        }
        // Naming a symbol that the file does not keep could make the link fail.
        let (base, offset) = module.split_offset(value);
        let id = base.as_global()?;
        let global = module.global(id);
        let is_kept = global.as_variable().is_some() && !global.removed && !global.is_declaration();
        (is_kept && global.thread_local.is_none() && global.linkage != Linkage::AvailableExternally)
            .then_some(Constant::Address(self.setup.emitter.symbol(id).into(), offset.try_into().ok()?))
    }
}

impl ValuePlaces for Places<'_, '_> {
    fn machine(&self) -> &MachineFunction {
        &self.selection.machine
    }

    fn place_of(&mut self, value: Value) -> Option<Place> {
        let Selection { function, objects, regs, demanded, .. } = self.selection;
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
        match *self.params.places.get(arg.0 as usize)? {
            ArgPlace::Reg(reg) => Some(Place::Reg(reg)),
            _ => self.selection.machine.regs[self.selection.regs[arg].some()?].recipe.some().map(Place::Recipe),
        }
    }
}

pub fn describe_place(place: Place, tables: &Tables, frame: &Frame) -> Option<Spot> {
    Some(match place {
        Place::Reg(reg) => Spot::Register { number: view(reg, 8).dwarf_number()?, is_general: GENERAL.contains(reg) },
        Place::Slot(slot) => Spot::InFrame(frame.offset_from_caller(slot)),
        Place::Recipe(recipe) => match tables.constants[recipe] {
            Constant::Int(number) => Spot::Number(number),
            Constant::Zeros => Spot::Number(0),
            Constant::Address(target, offset) => Spot::Address(terrace_mc::Value::of(target).offset(offset.into())),
            Constant::SlotAddress(slot, offset) => {
                Spot::FrameAddress(frame.offset_from_caller(slot) + i64::from(offset))
            }
            Constant::Argument(slot, _) => Spot::InFrame(frame.offset_from_caller(slot)),
            Constant::Indirect(_) | Constant::Pooled(..) | Constant::Ones(_) => return None,
        },
    })
}

//! Calls of inline assembly: puts the inputs where the constraints want them, and takes the outputs from there.
//!
//! A call becomes one pseudo-instruction, whose first operand is the index of its [`AsmCall`].

use super::*;
use crate::inline_asm::{Constraint, Direction, parse_constraints};
use terrace_ir::*;
use terrace_machine::*;
use terrace_mc as mc;
use terrace_support::{Diagnostic, HashMap, Result};

/// Where an operand is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Constant(mc::Value),
    /// Shares the place of the output with this number.
    Tied(usize),
    /// Whether the condition with this number holds.
    Flag(u8),
    Fixed(Reg),
    AnyOf(RegSet),
    /// A mask register, which the target picks itself.
    AnyMask,
    /// On a register stack, at this depth or at any.
    Stacked(Option<u8>),
    Memory,
}

/// The places that one code of a constraint stands for.
pub type Meanings = [Option<Choice>; 3];

/// The best of `choices` for an operand of type `ty`. `is_shared` says that an input is tied to it, and `fits` whether
/// a register can hold the type.
pub fn choose(
    constraint: &Constraint,
    choices: impl Iterator<Item = Meanings>,
    ty: Option<Type>,
    is_shared: bool,
    general: RegSet,
    fits: impl Fn(Choice, Type) -> bool,
) -> Option<Choice> {
    let is_general = ty.is_some_and(is_general);
    let in_general = |regs: RegSet| !(regs & general).is_empty();
    // A direct vector of 128 bits may be a shorter one that the legalizer has widened.
    let widest = if constraint.indirect || ty == Some(Type::FP128) { 64 } else { 128 };
    let is_too_wide = ty.is_some_and(|ty| ty.width() * ty.lanes() > widest);
    let fits = |choice: &Choice| match *choice {
        Choice::Memory => constraint.indirect || !constraint.is_output(),
        Choice::Tied(_) => !constraint.is_output(),
        Choice::Constant(_) => !constraint.is_output() && !constraint.indirect,
        Choice::Flag(_) => constraint.is_output() && is_general && !constraint.indirect,
        _ if constraint.indirect && !constraint.is_output() => false,
        Choice::Fixed(reg) if in_general(reg.into()) && is_too_wide => false,
        Choice::AnyOf(regs) if in_general(regs) && is_too_wide => false,
        choice => ty.is_some_and(|ty| fits(choice, ty)),
    };
    let cost = |choice: &Choice| match *choice {
        Choice::Constant(_) => 0,
        Choice::Memory if constraint.indirect && !is_shared => 1,
        Choice::AnyOf(regs) if in_general(regs) != is_general => 4,
        Choice::AnyOf(_) => 2,
        Choice::Memory => 5,
        _ => 3,
    };
    choices.flatten().flatten().filter(fits).min_by_key(cost)
}

/// One constraint, with what the call has for it.
pub struct Bound<'a> {
    pub constraint: &'a Constraint<'a>,
    /// The input, or the address of an indirect operand.
    pub argument: Option<Value>,
    /// For a direct output, its number among the call's results.
    pub result: Option<u32>,
    /// `None` for memory that no register could hold.
    pub ty: Option<Type>,
    /// `None` for a clobber or a label.
    pub choice: Option<Choice>,
    /// For an output, the input that is tied to it.
    pub tied_input: Option<Value>,
}

pub trait Assembly<'a>: Values<'a> {
    const STACK_POINTER: Reg;
    /// With the stack pointer.
    const GENERAL: RegSet;
    /// The registers whose contents matter to the code around the assembly.
    const ALLOCATABLE: RegSet;

    /// The best place that an alternative of the constraint allows. `constant` is the operand's value, if the linker
    /// can compute it.
    fn choose(
        constraint: &Constraint,
        alternative: usize,
        ty: Option<Type>,
        constant: Option<mc::Value>,
        is_shared: bool,
    ) -> Option<Choice>;

    /// The register that a clobber names, if it is one that ever holds a value.
    fn clobbered_register(constraint: &Constraint) -> Option<Reg>;

    fn register_name(reg: Reg) -> String;

    /// The refusal of a constraint that is valid, but that the target cannot meet.
    fn unsupported_constraint(letters: &str) -> Option<Diagnostic>;

    /// Whether an output's place can start with an input of this type.
    fn can_hold_input(_: Choice, _: Type) -> bool {
        true
    }

    /// The last word on the places, once each operand has one.
    fn settle_choices(&self, _: &mut [Bound]) -> Result<()> {
        Ok(())
    }

    /// The address of an operand in memory.
    fn operand_address(&mut self, pointer: Value, size: u8) -> List;

    fn emit_store(&mut self, value: Value, address: List);

    fn store_register(&mut self, reg: Reg, ty: Type, address: List);

    /// Copies `size` bytes between registers, of which one may be general and the other not.
    fn copy_across(&mut self, to: Reg, from: Reg, size: u8);

    fn keep_lowest_bit(&mut self, reg: Reg);

    /// Writes 1 to `result` if the flags meet the condition, and else 0.
    fn take_condition(&mut self, result: Reg, ty: Type, condition: u8);

    /// Pushes the inputs that go on a register stack, and tells how many of them the assembly leaves there.
    fn stack_inputs(&mut self, _: &[Bound], _clobbers: RegSet, _: &mut [AsmOperand]) -> Result<usize> {
        Ok(0)
    }

    /// Takes the top of the register stack, into a register if one is given.
    fn pop_stacked(&mut self, _: Option<(Type, Reg)>) {}

    fn is_general_register(&self, reg: Reg) -> bool {
        let regs = if reg.is_real() { reg.into() } else { self.machine.regs[reg].allowed };
        !(regs & Self::GENERAL).is_empty()
    }

    fn select_inline_asm(&mut self, call: Inst, asm: &InlineAsm) -> Result<()> {
        let (function, opcode) = (self.function, self.function.opcode(call));
        let constraints = parse_constraints(self.module.str(asm.constraints))?;
        let mut bounds = self.bind_constraints(call, &constraints)?;
        self.choose_places(&mut bounds)?;

        let mut list: List = [Operand::Imm(self.tables.asm_calls.len() as i32)].into_iter().collect();
        let mut operands = Vec::with_capacity(bounds.len());
        let edges = if opcode == Opcode::CallBr { self.edge_indices() } else { HashMap::default() };
        let mut labels = function.successors(function.block_of(call)).skip(1);
        for bound in &bounds {
            operands.push(match (bound.choice, bound.constraint.direction) {
                (Some(Choice::Tied(output)), _) => Clone::clone(&operands[output]),
                (Some(choice), _) => self.place_operand(bound, choice, &mut list),
                (None, Direction::Label) => {
                    let label = labels.next().filter(|_| opcode == Opcode::CallBr);
                    AsmOperand::Label(edges[&label.ok_or_else(mismatch)?])
                }
                (None, _) => AsmOperand::Unnamed,
            });
        }
        let clobbers = bounds.iter().filter(|bound| bound.constraint.direction == Direction::Clobber);
        let clobbers = clobbers.filter_map(|bound| Self::clobbered_register(bound.constraint));
        let clobbers = clobbers.fold(RegSet::EMPTY, |all, reg| all | reg.into());
        let left_on_stack = self.stack_inputs(&bounds, clobbers, &mut operands)?;
        let (mut fixed, mut filled) = (RegSet::EMPTY, RegSet::EMPTY);
        for bound in &bounds {
            let Some(Choice::Fixed(reg)) = bound.choice else { continue };
            fixed |= reg.into();
            if let Some(input) = bound.input().filter(|_| reg != Self::STACK_POINTER) {
                if filled.contains(reg) {
                    return Err(Diagnostic::invalid(format!(
                        "two inputs of inline assembly need `{}`",
                        Self::register_name(reg)
                    )));
                }
                filled |= reg.into();
                self.move_across(reg, input);
            }
        }
        // An early output cannot avoid an input that names its very register.
        for operand in &mut list {
            if let Operand::Reg { reg, role: role @ Role::EarlyDef, .. } = operand
                && filled.contains(*reg)
            {
                *role = Role::Def;
            }
        }
        // No other operand may be in a clobbered register either.
        let overwritten = clobbers & Self::ALLOCATABLE;
        list.extend((overwritten - fixed).iter().map(|reg| Operand::Reg { reg, role: Role::EarlyDef, size: 0 }));
        list.extend((overwritten & fixed).iter().map(|reg| Operand::def(reg, 0)));

        let is_received = |bound: &Bound| bound.constraint.is_output() && bound.choice != Some(Choice::Memory);
        let has_sequel = left_on_stack > 0 || bounds.iter().any(is_received);
        let exit = (opcode == Opcode::CallBr && has_sequel).then(|| self.fresh(Type::I32));
        let exit_index = exit.map(|_| list.len());
        list.extend(exit.map(|reg| Operand::def(reg, 4)));
        let traits = self.asm_traits(call, asm, has_sequel)?;
        self.emit_with(pseudo::INLINE_ASM, traits, 0, &list);

        self.receive_outputs(call, &bounds, &operands, &list);
        (0..left_on_stack).for_each(|_| self.pop_stacked(None));
        if opcode != Opcode::Call && has_sequel {
            let index: List = exit.map(|reg| Operand::read(reg, 4)).into_iter().collect();
            self.emit_with(pseudo::LEAVE_ASM, Traits::FALLS_THROUGH | Traits::UNIQUE, 0, &index);
        }
        self.tables.asm_calls.push(AsmCall { callee: function.operand(call, 0), operands, exit_index });
        Ok(())
    }

    fn asm_traits(&mut self, call: Inst, asm: &InlineAsm, has_sequel: bool) -> Result<Traits> {
        let opcode = self.function.opcode(call);
        let mut traits = Traits::UNIQUE;
        traits.set(Traits::FALLS_THROUGH, opcode != Opcode::Call && !has_sequel);
        // The text may call, push, or look at the frame.
        traits.set(Traits::NEEDS_FRAME, asm.align_stack || asm.side_effects && asm.text != Str::EMPTY);
        self.tables.frame.has_calls |= asm.align_stack;
        if opcode == Opcode::Invoke && asm.may_unwind {
            if has_sequel {
                return Err(Diagnostic::unsupported("an `invoke` of inline assembly that has outputs in registers"));
            }
            self.add_pad_action(call);
        }
        Ok(traits)
    }

    fn bind_constraints<'c>(&self, call: Inst, constraints: &'c [Constraint<'c>]) -> Result<Vec<Bound<'c>>> {
        let (module, function) = (self.module, self.function);
        let mut arguments = function.call_args(module, call).enumerate();
        let mut results = (0..).zip(self.result_types(call));
        let mut bounds = Vec::with_capacity(constraints.len());
        for constraint in constraints {
            let mut bound =
                Bound { constraint, argument: None, result: None, ty: None, choice: None, tied_input: None };
            if constraint.is_output() && !constraint.indirect {
                let (index, ty) = results.next().ok_or_else(mismatch)?;
                (bound.result, bound.ty) = (Some(index), Some(ty));
            } else if !matches!(constraint.direction, Direction::Clobber | Direction::Label) {
                let (index, argument) = arguments.next().ok_or_else(mismatch)?;
                let pointee =
                    || function.call_attr_sets(module, call, AttrPlace::Param(index))[0].ty(Attr::ElementType);
                bound.argument = Some(argument);
                bound.ty = match constraint.indirect {
                    true if !self.type_of(argument).is_ptr() => return Err(mismatch()),
                    true => pointee().and_then(|ty| self.register_type_for(ty)),
                    false => Some(self.type_of(argument)),
                };
            }
            bounds.push(bound);
        }
        if arguments.next().is_some() || results.next().is_some() { Err(mismatch()) } else { Ok(bounds) }
    }

    /// A legal type for what an indirect operand points to.
    fn register_type_for(&self, ty: Type) -> Option<Type> {
        match self.module.store_size(ty) {
            _ if ty.is_float() && ty != Type::PPC_FP128 => Some(ty),
            size @ (1 | 2 | 4 | 8) => Some(Type::int(8 * size as u32)),
            size @ (16 | 32 | 64) if ty.is_vector() => Some(Type::vector(Type::I64, size as u32 / 8)),
            _ => None,
        }
    }

    /// Takes the first alternative that every operand can meet.
    fn choose_places(&mut self, bounds: &mut [Bound]) -> Result<()> {
        let alternatives = bounds.iter().map(|bound| bound.constraint.alternative_count()).max().unwrap_or(1);
        let mut unmet = "";
        'alternatives: for alternative in 0..alternatives {
            bounds.iter_mut().for_each(|bound| bound.tied_input = None);
            // Outputs come first, so going backwards finds the inputs that are tied to each before it.
            for index in (0..bounds.len()).rev() {
                let Bound { constraint, argument, ty, tied_input, .. } = bounds[index];
                if matches!(constraint.direction, Direction::Clobber | Direction::Label) {
                    continue;
                }
                let constant = argument.and_then(|argument| self.linkable_constant(argument));
                let choice = Self::choose(constraint, alternative, ty, constant, tied_input.is_some());
                let is_met = match choice {
                    // An input that is passed by its address is tied to the very same memory.
                    Some(Choice::Tied(output)) if constraint.indirect => {
                        bounds[..index].get_mut(output).is_some_and(|output| {
                            output.ty = None;
                            output.constraint.is_output() && output.argument == argument
                        })
                    }
                    Some(Choice::Tied(output)) => bounds[..index].get_mut(output).is_some_and(|output| {
                        output.constraint.is_output() && std::mem::replace(&mut output.tied_input, argument).is_none()
                    }),
                    Some(Choice::Flag(_)) if tied_input.is_some() => false,
                    Some(choice) if let Some(input) = tied_input => Self::can_hold_input(choice, self.type_of(input)),
                    choice => choice.is_some(),
                };
                bounds[index].choice = choice;
                if !is_met {
                    unmet = constraint.text;
                    continue 'alternatives;
                }
            }
            return self.settle_choices(bounds);
        }
        Err(Self::unsupported_constraint(unmet.trim_start_matches(['=', '&', '*'])).unwrap_or_else(|| {
            Diagnostic::invalid(format!("an operand of inline assembly cannot meet the constraint `{unmet}`"))
        }))
    }

    /// A number or address that is known once the program is linked, even if the legalizer has taken it apart.
    fn linkable_constant(&self, mut value: Value) -> Option<mc::Value> {
        let (function, mut offset) = (self.function, 0i64);
        while let Some(inst) = value.as_inst() {
            offset = offset.wrapping_add(match function.opcode(inst) {
                Opcode::PtrAdd | Opcode::Add if self.size_of(value) == 8 => {
                    self.module.as_i64(function.operand(inst, 1))?
                }
                Opcode::PtrToInt | Opcode::IntToPtr
                    if self.size_of(function.operand(inst, 0)) == self.size_of(value) =>
                {
                    0
                }
                _ => return None,
            });
            value = function.operand(inst, 0);
        }
        match value {
            Value::TRUE => Some(mc::Value::constant(1)),
            _ if !is_general(self.type_of(value)) => None,
            _ => self.setup.emitter.address(value).ok().map(|address| address.offset(offset)),
        }
    }

    /// Appends the machine operands that stand for one operand. Real registers and a register stack are filled later.
    fn place_operand(&mut self, bound: &Bound, choice: Choice, list: &mut List) -> AsmOperand {
        let (start, input) = (list.len(), bound.input());
        let role = match (bound.constraint.direction, input) {
            (Direction::Input, _) => Role::Use,
            (_, Some(_)) => Role::Tied,
            (Direction::EarlyOutput, None) => Role::EarlyDef,
            (_, None) => Role::Def,
        };
        let size = bound.ty.map_or(0, |ty| size_of(self.module, ty));
        match choice {
            Choice::Constant(value) => return AsmOperand::Constant(value),
            Choice::Stacked(depth) => return AsmOperand::Stacked(depth.unwrap_or(0)),
            Choice::Flag(_) | Choice::Tied(_) | Choice::AnyMask => return AsmOperand::Unnamed,
            Choice::Fixed(reg) => list.push(Operand::Reg { reg, role, size }),
            Choice::AnyOf(allowed) => {
                let is_at_home = |input| Self::register_for(self.module, self.type_of(input)).allowed == allowed;
                let reg = match input {
                    Some(input) if role == Role::Use && is_at_home(input) => self.reg(input),
                    _ => {
                        let widest = input.map_or(size, |input| self.size_of(input).max(size));
                        let size = if (allowed & Self::GENERAL).is_empty() { widest } else { widest.min(8) }
                            .next_power_of_two()
                            .max(4);
                        let reg = self.machine.regs.push(VirtualReg::new(allowed, size));
                        input.into_iter().for_each(|input| self.move_across(reg, input));
                        reg
                    }
                };
                list.push(Operand::Reg { reg, role, size });
            }
            Choice::Memory => {
                let stored_size = input.map_or(0, |input| self.size_of(input));
                let address = match bound.argument.filter(|_| bound.constraint.indirect) {
                    Some(pointer) => self.operand_address(pointer, stored_size),
                    None => {
                        let size = stored_size.next_power_of_two();
                        let slot = self.machine.slots.push(SlotData {
                            size: size.into(),
                            align: size.min(16).into(),
                            incoming: None,
                        });
                        memory_at(Place::Slot(slot), 0, stored_size).into_iter().collect()
                    }
                };
                input.into_iter().for_each(|input| self.emit_store(input, address.clone()));
                list.extend(address);
            }
        }
        AsmOperand::Allocated(start..list.len())
    }

    fn move_across(&mut self, to: Reg, value: Value) {
        if self.is_general_register(to) == is_general(self.type_of(value)) {
            return self.move_into(to, value);
        }
        let from = self.reg(value);
        self.copy_across(to, from, self.size_of(value));
    }

    fn receive_outputs(&mut self, call: Inst, bounds: &[Bound], operands: &[AsmOperand], list: &[Operand]) {
        let mut outputs: Vec<_> =
            bounds.iter().zip(operands).filter(|(bound, _)| bound.constraint.is_output()).collect();
        // The flags are read before anything changes them, real registers are freed next, and the stack goes in order.
        outputs.sort_by_key(|(bound, _)| match bound.choice {
            Some(Choice::Flag(_)) => 0,
            Some(Choice::Fixed(_)) => 1,
            Some(Choice::Stacked(depth)) => 3 + depth.unwrap_or(0),
            _ => 2,
        });
        let mut received = Vec::new();
        for (bound, operand) in outputs {
            let (Some(ty), Some(choice)) = (bound.ty, bound.choice.filter(|&choice| choice != Choice::Memory)) else {
                continue;
            };
            let wanted = bound.result.and_then(|index| self.wanted_result(call, index));
            let Some(result) = wanted.or_else(|| bound.argument.map(|_| self.fresh(ty))) else {
                matches!(choice, Choice::Stacked(_)).then(|| self.pop_stacked(None));
                continue;
            };
            match (choice, operand) {
                (Choice::Flag(condition), _) => self.take_condition(result, ty, condition),
                (_, AsmOperand::Allocated(range)) if let Operand::Reg { reg, size, .. } = list[range.start] => {
                    self.copy_across(result, reg, size);
                }
                _ => self.pop_stacked(Some((ty, result))),
            }
            received.push((result, ty, bound.argument));
        }
        for (result, ty, pointer) in received {
            if ty == Type::I1 {
                self.keep_lowest_bit(result);
            }
            if let Some(pointer) = pointer {
                let address = self.operand_address(pointer, size_of(self.module, ty));
                self.store_register(result, ty, address);
            }
        }
    }
}

impl Bound<'_> {
    /// The value that the operand's place holds when the assembly starts.
    pub fn input(&self) -> Option<Value> {
        let is_own = !self.constraint.is_output() && !self.constraint.indirect;
        self.tied_input.or(self.argument.filter(|_| is_own))
    }
}

fn mismatch() -> Diagnostic {
    Diagnostic::invalid("the constraints of inline assembly do not match its operands and results")
}
